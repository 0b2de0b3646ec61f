use ndarray::{Array2, Array3, arr3, s};
use ndarray_npy::write_npy;

use super::{Device, Order, Shot, load};

#[test]
fn a_short_shot_has_the_analytic_traces() -> anyhow::Result<()> {
    let shot = Shot {
        source: [12.3, 12.6, 12.4],
        receivers: vec![[15.2, 14.5, 14.7], [14.2, 15.5, 15.6]],
        layer: 3,
        courant: Array3::from_elem([23; 3], 0.2),
        period: 50.0,
        steps: 100,
    };
    shot.check(&shot.record(Order::Eighth, false, Device::Cpu)?)
}

#[test]
fn the_layer_swallows_the_echoes() -> anyhow::Result<()> {
    let shot = Shot {
        source: [9.0; 3],
        receivers: vec![[10.0; 3]],
        layer: 8,
        courant: Array3::from_elem([4; 3], 0.4),
        period: 20.0,
        steps: 100,
    };
    let sizes = shot.record(Order::Fourth, false, Device::Cpu)?.abs();
    let peak = |steps| sizes.slice(steps).fold(0.0, |most, &size| f64::max(most, size));
    let echo = peak(s![55.., 0]) / peak(s![..55, 0]);
    // This layer is only one wavelength thick. With no damping the echo is 0.7.
    assert!(echo < 0.05, "{echo}");
    Ok(())
}

#[test]
fn the_greatest_speed_sets_the_time_step() {
    let shot = Shot::new(&arr3(&[[[1000.0, 8000.0]]]), 10).unwrap();
    assert_eq!(shot.courant, arr3(&[[[0.055, 0.44]]]));
    assert!(Shot::new(&arr3(&[[[1e-30, 8000.0]]]), 10).is_err());
}

#[test]
fn a_model_has_three_axes_and_usable_speeds() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.npy");
    let complaint = || load(&path).unwrap_err().to_string();
    write_npy(&path, &arr3(&[[[1500_f32, 2000.0]]])).unwrap();
    assert_eq!(load(&path).unwrap(), arr3(&[[[1500.0, 2000.0]]]));
    for speed in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        write_npy(&path, &arr3(&[[[1500.0, speed]]])).unwrap();
        assert!(complaint().ends_with(&format!("(0, 0, 1) has {speed}")));
    }
    write_npy(&path, &Array2::<f64>::ones([4, 5])).unwrap();
    assert!(complaint().ends_with("expected 3 axes, found shape [4, 5]"));
    write_npy(&path, &Array3::<f64>::ones([4, 0, 5])).unwrap();
    assert!(complaint().contains("no points"));
}
