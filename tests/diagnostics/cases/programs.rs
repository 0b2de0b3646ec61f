use stencil_runtime::prelude::*;

#[stencil]
fn scale(u: &mut Field<f64, 1>, by: f64) {
    u *= by;
}

fn main() {
    let mut u = Field::<f64, 1>::zeros(&Grid::new([4])).unwrap();
    let shared = u.clone();
    let mut program = Program::new();
    let (field, read_only) = (program.field(&mut u), program.field(&shared));
    let whole = program.uniform(2_i32);
    scale::call(read_only, 2.0);
    scale::call(field, whole);
    program.every(1, |now| now[read_only].view_mut().fill(0.0));
}
