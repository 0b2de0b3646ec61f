use std::fs;

use ndarray::{Array3, Axis};
use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use crate::{assert_complains, names, sample};

fn counting() -> Array3<f64> {
    Array3::from_shape_fn([2, 3, 4], |(z, y, x)| (12 * z + 4 * y + x) as f64)
}

fn load(name: &str) -> Result<Field<f64, 3>, Error> {
    Field::load_npy(sample(name), |grid| grid.halo(1))
}

#[test]
fn each_order_byte_order_and_version_loads() -> Result<(), Error> {
    for name in ["f8.npy", "f8_fortran.npy", "f8_big_version_2.npy", "f8_big_fortran_version_3.npy"]
    {
        assert_eq!(load(name)?.view(), counting(), "{name}");
        assert_eq!(
            Field::<[f64; 4], 2>::load_npy(sample(name), |grid| grid)?.view(),
            counting(),
            "{name}"
        );
    }
    assert_eq!(
        Field::<bool, 3>::load_npy(sample("bool.npy"), |grid| grid)?.view(),
        counting().mapv(|own| own > 0.0)
    );
    for name in ["i2_big.npy", "u1.npy", "f8_fortran.npy"] {
        assert_eq!(
            Field::<f32, 3>::convert_npy(sample(name), |grid| grid)?.view(),
            counting().mapv(|own| own as f32)
        );
    }
    Ok(())
}

#[test]
fn what_is_saved_has_the_data_that_numpy_writes() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    load("f8_fortran.npy")?.save_npy(&path)?;
    let [ours, theirs] = [&path, &sample("f8.npy")].map(|own| fs::read(own).unwrap());
    assert_eq!(ours[ours.len() - 192..], theirs[theirs.len() - 192..]);
    assert_eq!(ndarray_npy::read_npy::<_, Array3<f64>>(&path).unwrap(), counting());

    let column = counting().index_axis_move(Axis(2), 0).insert_axis(Axis(2));
    Field::<[f64; 1], 2>::from_array(&Grid::new([2, 3]), &column)?.save_npy(&path)?;
    assert_eq!(Field::<[f64; 1], 2>::load_npy(&path, |grid| grid)?.view(), column);
    Field::<u8, 2>::zeros(&Grid::new([0, 3]))?.save_npy(&path)?;
    assert_eq!(Field::<u8, 2>::load_npy(&path, |grid| grid)?.shape(), [0, 3]);
    assert_eq!(names(folder.path()), ["out.npy"]);
    Ok(())
}

#[test]
fn errors_give_what_was_found_and_expected() {
    assert_complains(load("i2_big.npy"), "i2_big.npy: expected `f64`, found `i16`");
    assert_complains(load("f2.npy"), "found '<f2'");
    assert_complains(load("complex.npy"), "found '<c16'");
    assert_complains(load("structured.npy"), "found a structured type");
    assert_complains(load("archive.npz"), "it is an archive");
    assert_complains(load("grey.png"), "it does not start as a .npy file does");
    assert_complains(load("absent.npy"), "cannot read");
    let path = sample("f8.npy");
    assert_complains(
        Field::<f64, 2>::load_npy(&path, |grid| grid),
        "expected 2 axes, found shape [2, 3, 4]",
    );
    assert_complains(
        Field::<[f64; 3], 2>::load_npy(&path, |grid| grid),
        "a last one of 3 components, found shape [2, 3, 4]",
    );
    assert_complains(
        Field::<f64, 3>::load_npy(&path, |_| Grid::new([4, 3, 2])),
        "expected shape [4, 3, 2], found [2, 3, 4]",
    );
}

#[test]
fn a_file_that_is_cut_off_or_claims_too_much_is_refused() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), fs::read(sample("f8.npy")).unwrap());
    let load = |bytes: &[u8]| {
        fs::write(folder.path().join("u.npy"), bytes).unwrap();
        Field::<f64, 3>::load_npy(folder.path().join("u.npy"), |grid| grid)
    };
    (0..whole.len()).for_each(|len| assert_complains(load(&whole[..len]), "cannot read"));
    assert_complains(
        load(&whole[..whole.len() - 1]),
        "shape [2, 3, 4] needs 192 bytes of data, found 191",
    );
    let with_header = |text: &str| {
        [b"\x93NUMPY\x02\0", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
    };
    let vast =
        "{'descr': '<f8', 'fortran_order': False, 'shape': (4000000000, 4000000000, 4000000000)}\n";
    assert_complains(
        load(&with_header(vast)),
        "needs 512000000000000000000000000000 bytes of data, found 0",
    );
    assert_complains(load(&with_header(&"(".repeat(9000))), "cannot read");
    assert_complains(
        load(b"\x93NUMPY\x02\0\xff\xff\xff\xff{"),
        "its header claims 4294967295 bytes",
    );
}

#[cfg(unix)]
#[test]
fn a_save_keeps_links_and_permissions_and_replaces_only_files() -> Result<(), Error> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, u) = (tempfile::tempdir().unwrap(), load("f8.npy")?);
    let [real, link] = ["real.npy", "link.npy"].map(|name| folder.path().join(name));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    u.save_npy(&link)?;
    assert_eq!(Field::<f64, 3>::load_npy(&real, |grid| grid)?.view(), counting());
    assert_eq!(
        (link.is_symlink(), real.metadata().unwrap().permissions().mode() & 0o777),
        (true, 0o640)
    );
    assert_complains(u.save_npy(folder.path()), "it is a folder");
    assert_complains(u.save_npy(folder.path().join("absent/u.npy")), "its folder cannot be used");
    Ok(())
}
