//! Storage and views.

use stencil_runtime::prelude::*;

#[test]
fn rows_start_on_cache_lines_and_avoid_powers_of_two() {
    for (shape, halo) in [([3, 512], 0), ([3, 100], 1), ([70, 4094], 1), ([3, 9], 5)] {
        let field = Field::<f64, 2>::zeros(&Grid::new(shape).halo(halo)).unwrap();
        let view = field.view();
        assert!(view.rows().into_iter().all(|row| row.as_ptr().addr() % 64 == 0));
        assert!(!(view.strides()[0] as usize * 8).is_multiple_of(4096));
    }
}

#[test]
fn padding_is_a_small_share_of_a_large_field() {
    for (shape, halo) in [([1, 4096, 4096], [0, 1, 1]), ([384; 3], [1; 3]), ([320; 3], [4; 3])] {
        let field = Field::<f32, 3>::zeros(&Grid::new(shape).halo(halo)).unwrap();
        let all = field.view_with_halo();
        assert!((all.strides()[0] as usize * all.shape()[0]) as f64 <= 1.1 * all.len() as f64);
    }
}

#[test]
fn views_share_the_storage() {
    let mut field = Field::from_fn(
        &Grid::new([2, 3, 1, 5]).halo([[1, 0], [0, 2], [1, 1], [3, 1]]),
        |[w, z, _, x]| (100 * w + 10 * z + x) as u16,
    )
    .unwrap();
    assert_eq!(field.view_with_halo().shape(), [3, 5, 3, 9]);
    assert!(std::ptr::eq(&field.view()[[1, 2, 0, 4]], &field.view_with_halo()[[2, 2, 1, 7]]));
    field.view_with_halo_mut()[[2, 2, 1, 7]] += 1;
    assert_eq!(field.view()[[1, 2, 0, 4]], 125);
    assert_eq!(field.view_with_halo().sum(), field.view().sum());
}

#[test]
fn a_clone_is_independent() {
    let mut original = TimeField::from_fn(&Grid::new([3]).halo(1), 2, |[x]| x == 0)
        .unwrap()
        .with_boundary(Boundary::Nearest);
    let copy = original.clone();
    original.now_mut().view_mut().fill(false);
    assert_eq!(copy.now().view_with_halo().to_vec(), [true, true, false, false, false]);
    assert_eq!(original.now().view_with_halo().to_vec(), [false; 5]);
    assert_eq!(original.level(1).view_with_halo(), copy.level(1).view_with_halo());
}

#[test]
fn empty_fields_work() {
    let field =
        Field::<f32, 2>::zeros(&Grid::new([0, 3]).halo(1)).unwrap().with_boundary(Boundary::Mirror);
    assert_eq!((field.view().len(), field.view_with_halo().len()), (0, 10));
}
