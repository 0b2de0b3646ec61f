//! The text of one `__global__` function.

use std::collections::BTreeSet;
use std::ops::Range;

use super::list;
use crate::bounds::RANK;
use crate::cuda::geometry::{BLOCK, resident_blocks};
use crate::cuda::patch::{Fusion, Patch};
use crate::cuda::plan::{Function, Kernel, Place, Plan, Style};
use crate::cuda::{status, totals};
use crate::kernel::schedule::{Axes, Home, Operator, Write};

#[derive(Clone, Copy)]
struct Writer<'a> {
    kernel: Kernel<'a>,
    plan: &'a Plan,
    function: &'a Function,
}

pub(super) fn text(kernel: Kernel<'_>, plan: &Plan, number: usize) -> String {
    let writer @ Writer { function, .. } =
        Writer { kernel, plan, function: &plan.functions[number] };
    let used = BTreeSet::from_iter(
        kernel.stages(&function.stages).iter().flat_map(|stage| stage.buffers()),
    );
    let buffers = String::from_iter(used.into_iter().filter_map(|buffer| writer.buffer(buffer)));
    let stages = String::from_iter(function.stages.clone().map(|stage| writer.stage(stage)));
    let pointer = |(number, &(_, is_written)): (usize, &(Place, bool))| {
        format!(", {}char *__restrict__ m{number}", if is_written { "" } else { "const " })
    };
    let pointers = String::from_iter(function.places.iter().enumerate().map(pointer));
    let memories = list((0..function.places.len()).map(|number| format!("(char *)m{number}")));
    let bounds = match function.style {
        Style::Fused(fusion) => {
            format!("{}, {}", fusion.threads[0] * fusion.threads[1], resident_blocks(&fusion))
        }
        _ => BLOCK.to_string(),
    };
    let (constants, work) = (writer.constants(), indented(&writer.work()));
    format!(
        "\nnamespace launch{number} {{\n\n{constants}\n{buffers}{stages}\n\
         extern \"C\" __global__ void __launch_bounds__({bounds})\n\
         function{number}(const __grid_constant__ Arguments<F> a{pointers}) {{\n    \
             Thread<F> thread{{a, {{{memories}}}}};\n{work}}}\n\n}}\n"
    )
}

impl Writer<'_> {
    fn constants(self) -> String {
        let (Self { kernel, plan, function }, schedule) = (self, self.kernel.schedule);
        let mut constants = vec![
            ("RANK", plan.rank),
            ("STAGES", function.stages.len()),
            ("MEMORIES", function.places.len()),
            ("UNIFORMS", schedule.uniforms * function.depth()),
            ("TESTS", schedule.tests.len()),
            ("TARGETS", plan.targets),
            ("TOTALS", function.totals(kernel).count()),
            ("ROOMS", function.rooms().count()),
        ];
        let of_patch =
            |Patch { lanes, rows, across }| [("LANES", lanes), ("ROWS", rows), ("ACROSS", across)];
        match function.style {
            Style::Column(axes) => constants.push(("COLUMN", bits(axes))),
            Style::Patch(patch) => constants.extend(of_patch(patch)),
            Style::Fused(
                fusion @ Fusion { depth, patch, threads, reach, has_corners, planes, .. },
            ) => {
                constants.extend(of_patch(patch));
                constants.extend([
                    ("DEPTH", depth),
                    ("MARCH", fusion.march()),
                    ("HAS_CORNERS", has_corners.into()),
                ]);
                constants.extend(["THREADS_X", "THREADS_Y"].into_iter().zip(threads));
                constants.extend(["REACH_X", "REACH_Y"].into_iter().zip(reach));
                constants.extend(
                    ["LOW", "SIDE", "TOP"].into_iter().zip(planes.map(isize::cast_unsigned)),
                );
            }
            Style::Entry | Style::Link | Style::Apply => {
                constants.push(("WRITES", schedule.writes.len()))
            }
        }
        let constants =
            list(constants.iter().map(|(name, value)| format!("{name} = {}", value.cast_signed())));
        format!("struct F {{\n    static constexpr int {constants};\n}};\n")
    }

    fn memory(self, place: Place) -> Option<usize> {
        self.function.places.iter().position(|(own, _)| *own == place)
    }

    fn buffer(self, index: usize) -> Option<String> {
        let (kernel, buffer) = (self.kernel, &self.kernel.schedule.buffers[index]);
        let (ty, lacks) = (kernel.kinds[index].name(), bits(buffer.lacks));
        let memory = || self.memory(self.plan.place(kernel, index)?);
        let kind = match buffer.home {
            Home::Field { field, .. } if kernel.schedule.fields[field].is_per_entry => {
                format!("Entries<{ty}, {}, 0, true>", memory()?)
            }
            Home::Field { component, .. } => {
                format!("Cells<{ty}, {}, {component}, {lacks}>", memory()?)
            }
            Home::Temporary { .. } => format!("Cells<{ty}, {}, 0, {lacks}>", memory()?),
            Home::Data(word) => format!("Entries<{ty}, {}, {word}, false>", memory()?),
            Home::Held => format!("Entries<{ty}, {}, 0, false>", memory()?),
            Home::Reduced(..) => {
                let number = self.function.totals(kernel).position(|own| own == index)?;
                let total =
                    totals::all(kernel.schedule, kernel.kinds).find(|own| own.buffer == index)?;
                format!("Total<{ty}, {}, {number}, {}>", total.way.name(), total.words.start)
            }
        };
        Some(format!("using B{index} = {kind};\n"))
    }

    fn stage(self, index: usize) -> String {
        let (schedule, stage) = (self.kernel.schedule, &self.kernel.schedule.stages[index]);
        let sweeps = || stage.sweeps.iter().map(|&sweep| &schedule.sweeps[sweep]);
        let swept: usize = sweeps().map(|sweep| 1 << sweep.axis).sum();
        let (loops, backward) = status::loops(schedule, stage);
        let mut lines = vec![
            format!(
                "static constexpr int NUMBER = {}, SWEPT = {swept}, BACKWARD = {}, STRIDED = {}, LOOPS = 0x{}, HAS_HOLE = {};",
                index - self.function.stages.start,
                bits(backward),
                bits(stage.strided),
                String::from_iter(loops.map(|axis| axis.to_string())),
                stage.overwritten_by.is_some(),
            ),
            format!(
                "static constexpr u64 TARGETS = {:#x}ull;",
                if stage.anchored { stage.targets } else { 0 }
            ),
        ];
        if let Style::Patch(_) = self.function.style {
            let outputs = stage
                .writes
                .iter()
                .filter(|&&buffer| self.plan.place(self.kernel, buffer).is_some());
            let visits =
                String::from_iter(outputs.clone().map(|buffer| format!(" visit(B{buffer}());")));
            lines.push(format!("static constexpr int OUTPUTS = {};", outputs.clone().count()));
            lines.extend(outputs.zip(0..).map(|(buffer, number)| {
                format!("static constexpr int output(B{buffer}) {{ return {number}; }}")
            }));
            lines.push(format!(
                "template <class Visit> static INLINE void each_output(Visit visit) {{{visits} }}"
            ));
        }
        if !matches!(self.function.style, Style::Link | Style::Apply) {
            let body = indented(self.kernel.code.bodies[index].text);
            lines.push(format!("template <class At> static INLINE void run(At &at) {{\n{body}}}"));
        }
        format!("\nstruct S{index} {{\n{}}};\n", indented(&lines.join("\n")))
    }

    fn work(self) -> String {
        let (function, writes) = (self.function, self.kernel.schedule.writes.iter().enumerate());
        let own = match function.style {
            Style::Fused(Fusion { levels: [now, next], .. }) => {
                return format!("fuse<S0, B{now}, B{next}>(thread);");
            }
            Style::Column(_) => self.loops(function.stages.clone(), 0),
            Style::Patch(_) => format!("patch<S{}>(thread, point);", function.stages.start),
            Style::Entry => "auto at = at_entry<S0>(thread, point);\nif (thread.a.boxes[0].has(at.point)) S0::run(at);".into(),
            Style::Link => {
                let links =
                    String::from_iter(writes.map(|(number, write)| self.link(number, write)));
                format!("auto at = at_entry<S0>(thread, point);\nif (thread.a.boxes[0].has(at.point)) {{\n{}}}", indented(&links))
            }
            Style::Apply => {
                let cases =
                    String::from_iter(writes.map(|(number, write)| self.apply(number, write)));
                format!(
                    "apply(thread, point, [&](int write, i64 slot, u64 address) {{\n{}}});",
                    indented(&cases)
                )
            }
        };
        let work = format!("if (Point point; thread.find(point)) {{\n{}}}", indented(&own));
        match list(function.totals(self.kernel).map(|buffer| format!("B{buffer}"))) {
            none if none.is_empty() => work,
            totals => format!("with_totals<{totals}>(thread, [&] {{\n{}}});", indented(&work)),
        }
    }

    /// Runs stages that lie in `depth` sweeps.
    fn loops(self, mut stages: Range<usize>, depth: usize) -> String {
        let (schedule, mut text) = (self.kernel.schedule, String::new());
        while let Some(index) = stages.next() {
            let Some(sweep) =
                schedule.stages[index].sweeps.get(depth).map(|&own| &schedule.sweeps[own])
            else {
                text += &format!("cover<S{index}>(thread, point);\n");
                continue;
            };
            let inner = indented(&self.loops(sweep.stages.clone(), depth + 1));
            text += &format!(
                "sweep<S{index}, {}>(thread, point, [&](Point point) {{\n{inner}}});\n",
                sweep.axis
            );
            stages.start = sweep.stages.end;
        }
        text
    }

    fn link(self, number: usize, write: &Write) -> String {
        let (kernel, usage) = (self.kernel, &self.kernel.schedule.fields[write.field]);
        let held = |buffer: usize| format!("at.load(B{buffer}())");
        let place = self.plan.fields[write.field];
        let room = self.function.rooms().take_while(|&own| Place::Field(own) != place).count();
        let (ty, memory) = (kernel.kinds[write.value].name(), self.memory(place).unwrap_or(0));
        format!(
            "if ({}) link<{number}, {room}, {}>(at, Cells<{ty}, {memory}, 0, {}>(), {{{}}}, {{{}}}, {}, {});\n",
            write.taken.map_or("true".into(), held),
            usage.components,
            bits(usage.lacks),
            list(
                (0..RANK).map(|axis| write.indices[axis].map_or(format!("at.point[{axis}]"), held))
            ),
            list(write.offset),
            write.component.1.map_or(write.component.0.to_string(), held),
            kernel.code.checks.len() + number,
        )
    }

    fn apply(self, number: usize, write: &Write) -> String {
        let cell = format!("*({} *)address", self.kernel.kinds[write.value].name());
        let value = format!("*thread.entry(B{}(), slot)", write.value);
        let operation = match write.operator {
            Operator::Set => return format!("if (write == {number}) {cell} = {value};\n"),
            Operator::Add => "add",
            Operator::Sub => "sub",
            Operator::Mul => "mul",
            Operator::Div => "div",
            Operator::Rem => "rem",
            Operator::And => "and_",
            Operator::Or => "or_",
            Operator::Xor => "xor_",
            Operator::Shl => "shl",
            Operator::Shr => "shr",
        };
        format!("if (write == {number}) {cell} = op::{operation}({cell}, {value});\n")
    }
}

fn bits(axes: Axes) -> usize {
    (0..RANK).map(|axis| usize::from(axes[axis]) << axis).sum()
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}
