//! NumPy's `.npy` files.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use ndarray::{Array, Dimension};
use ndarray_npy::ReadNpyExt;
use ndarray_npy::npy::header::Header;

/// Reads an array of any real type.
pub fn read<D: Dimension>(path: &Path) -> Result<Array<f64, D>> {
    let file = fs::read(path)?;
    let mut data = &file[..];
    let Header { type_descriptor, shape, .. } = Header::from_reader(&mut data)?;
    let axes = D::NDIM.unwrap_or(shape.len());
    ensure!(shape.len() == axes, "expected an array with {axes} axes, found shape {shape:?}");
    let points = shape.iter().fold(1_u128, |points, &len| points.saturating_mul(len as u128));
    macro_rules! as_f64 {
        ($ty:ty, $convert:expr) => {{
            // The library would first allocate whatever the header claims.
            let needed = points.saturating_mul(size_of::<$ty>() as u128);
            ensure!(
                needed <= data.len() as u128,
                "shape {shape:?} needs {needed} bytes of data, found {}",
                data.len()
            );
            Array::<$ty, D>::read_npy(&file[..])?.mapv($convert)
        }};
    }
    Ok(match type_descriptor.as_string().and_then(|code| code.get(1..)) {
        Some("f8") => as_f64!(f64, f64::from),
        Some("f4") => as_f64!(f32, f64::from),
        Some("i8") => as_f64!(i64, |value| value as f64),
        Some("i4") => as_f64!(i32, f64::from),
        Some("i2") => as_f64!(i16, f64::from),
        Some("i1") => as_f64!(i8, f64::from),
        Some("u8") => as_f64!(u64, |value| value as f64),
        Some("u4") => as_f64!(u32, f64::from),
        Some("u2") => as_f64!(u16, f64::from),
        Some("u1") => as_f64!(u8, f64::from),
        Some("b1") => as_f64!(bool, f64::from),
        _ => {
            bail!("expected float32, float64, integers or booleans, found dtype {type_descriptor}")
        }
    })
}
