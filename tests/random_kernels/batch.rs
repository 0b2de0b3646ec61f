//! Builds some cases as one program in a crate of its own, and runs each.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use serde_json::Value;
use stencil_oracle::{Recipe, Source};

use crate::package::{Package, path_to};

#[derive(Clone)]
pub struct Failure {
    /// Failures of one kind are likely to have one cause.
    pub kind: String,
    pub message: String,
}

/// `STENCIL_OPTIMISE` spares building this test itself once more, with all that it depends on.
pub fn is_optimised() -> bool {
    !cfg!(debug_assertions) || std::env::var_os("STENCIL_OPTIMISE").is_some()
}

/// `None` for each case that passes.
pub fn check(recipes: &[Recipe]) -> Vec<Option<Failure>> {
    let package = package(recipes);
    let mut failures = vec![None; recipes.len()];
    let program = loop {
        let cases = Vec::from_iter((0..recipes.len()).filter(|&case| failures[case].is_none()));
        package.write("main.rs", &main_file(recipes, &cases));
        match build(&package) {
            Ok(program) => break program,
            Err(errors) => {
                errors.into_iter().for_each(|(case, own)| _ = failures[case].get_or_insert(own))
            }
        }
    };
    let verdict =
        |(case, failure): (usize, Option<Failure>)| failure.or_else(|| run(&program, case));
    failures.into_par_iter().enumerate().map(verdict).collect()
}

fn package(recipes: &[Recipe]) -> Package {
    let [runtime, oracle] = ["stencil-runtime", "tests/oracle"].map(path_to);
    let features =
        [cfg!(feature = "cuda").then_some("cuda"), cfg!(feature = "mpi").then_some("mpi")];
    // Runs that build otherwise leave each other's files alone.
    let marks = features.into_iter().chain([is_optimised().then_some("optimised")]).flatten();
    let name = marks.fold("random-kernels".to_owned(), |name, mark| name + "-" + mark);
    let features = Value::from_iter(features.into_iter().flatten());
    // Uniform code is ordinary Rust, whose integers wrap only without overflow checks.
    let manifest = format!(
        "dependencies.stencil-runtime.path = {runtime}\n\
         dependencies.stencil-runtime.features = {features}\n\
         dependencies.stencil-oracle.path = {oracle}\n\
         profile.dev.package.stencil-oracle.opt-level = 1\n\
         profile.dev.package.{name}.overflow-checks = false"
    );
    let package = Package::new(&name, &manifest);
    for (case, recipe) in recipes.iter().enumerate() {
        let Source { kernels, driver } = Source::new(recipe);
        let imports = "use stencil_oracle::harness::*;\nuse stencil_runtime::prelude::*;";
        package.write(&format!("case{case}.rs"), &format!("{imports}\n\n{kernels}\n{driver}"));
    }
    package
}

fn main_file(recipes: &[Recipe], cases: &[usize]) -> String {
    let (mut modules, mut entries) = (String::new(), String::new());
    for &case in cases {
        let Recipe { seed, cuts } = &recipes[case];
        writeln!(modules, "mod case{case};").unwrap();
        writeln!(
            entries,
            "({case}, Recipe {{ seed: {seed}, cuts: vec!{cuts:?} }}, case{case}::run),"
        )
        .unwrap();
    }
    format!(
        "#![allow(unused)]\nuse stencil_oracle::{{Recipe, harness}};\n{modules}\
         fn main() -> std::process::ExitCode {{ harness::main(vec![{entries}]) }}"
    )
}

/// The program, or the cases that do not compile.
fn build(package: &Package) -> Result<PathBuf, Vec<(usize, Failure)>> {
    let profile = if is_optimised() { "release" } else { "dev" };
    let output = package.cargo(&["build", "--message-format=json", "--profile", profile]);
    let mut errors = Vec::new();
    for report in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let report = report.unwrap();
        if let Some(program) = report["executable"].as_str() {
            return Ok(program.into());
        }
        let (error, text) =
            (&report["message"], |own: &Value| own.as_str().unwrap_or_default().to_string());
        let file = PathBuf::from(text(&error["spans"][0]["file_name"]));
        let case =
            file.file_stem().and_then(|own| own.to_str()?.strip_prefix("case")?.parse().ok());
        if error["level"] == "error" {
            // Names differ as a case is cut down.
            let kind = text(&error["message"]).replace(|own: char| own.is_ascii_digit(), "");
            let message = format!("is refused: {}", text(&error["rendered"]));
            errors.extend(case.map(|case| (case, Failure { kind, message })));
        }
    }
    assert!(
        !errors.is_empty(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    Err(errors)
}

/// `STENCIL_LAUNCHERS` has commands to run it under, such as `mpirun -n 2`, with `;` between them.
fn run(program: &Path, case: usize) -> Option<Failure> {
    let launchers = std::env::var("STENCIL_LAUNCHERS").unwrap_or_default();
    launchers.split(';').find_map(|launcher| run_under(launcher, program, case))
}

fn run_under(launcher: &str, program: &Path, case: usize) -> Option<Failure> {
    let mut words = launcher.split_whitespace().map(Path::new).chain([program]);
    let output = Command::new(words.next()?).args(words).arg(case.to_string()).output().unwrap();
    let message =
        format!("{}\n{launcher} {}", String::from_utf8_lossy(&output.stderr).trim(), output.status);
    let kind = message.split_whitespace().next().unwrap_or_default().to_string();
    (!output.status.success()).then_some(Failure { kind, message })
}
