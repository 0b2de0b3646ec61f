use stencil_runtime::prelude::*;

#[stencil(fastmath)]
fn bad_option(out: &mut Field<f64, 1>) {
    out = 1.0;
}

#[stencil]
fn bad_body(u: &Field<f64, 1>, out: &mut Field<f64, 1>) {
    let wrong = u[[0, 1]];
    let derived = 2.0 * wrong;
    for _ in 0..3 {
        out += derived[[1]];
    }
}

fn main() -> Result<(), stencil_runtime::Error> {
    let grid = Grid::new([4]).halo(bad_body::HALO).halo(bad_option::HALO);
    let (u, mut out) = (Field::<f64, 1>::zeros(&grid)?, Field::<f64, 1>::zeros(&grid)?);
    bad_option(&mut out)?;
    bad_option::call(&mut out).run()?;
    bad_body::call(&u, &mut out).run()
}
