use stencil_runtime::prelude::*;

#[stencil]
fn copy(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
    out = u;
}

fn main() {
    let (single, mut double) = (ndarray::Array2::<f32>::zeros([2, 2]), ndarray::Array2::<f64>::zeros([2, 2]));
    let _ = copy(&single, &mut double);
    let _ = copy(&double, &mut vec![0.0]);
    let _ = copy::call(&double.clone(), &mut double).over(0..1);
}
