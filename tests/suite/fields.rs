//! Storage and views.

use ndarray::{Array, Array2, Array3, Dim, Dimension};
use stencil_runtime::prelude::*;
use stencil_runtime::{Element, Input, Output};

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

#[test]
fn each_component_behaves_as_a_plain_field() {
    let grid = Grid::new([3, 2, 7]).halo([2, 3, 1]).periodic([false, false, true]);
    let inside = |[z, y, x]: [usize; 3], q: usize| (1000 * q + 100 * z + 10 * y + x) as i32;
    let outside = |[z, y, x]: [isize; 3], q: usize| (z + 3 * y + 7 * x) as i32 - q as i32;
    for mode in [Boundary::Fixed, Boundary::Constant(4), Boundary::Mirror, Boundary::Neumann(2)] {
        let mut all = Field::from_fn(&grid, |at| [0, 1, 2].map(|q| inside(at, q))).unwrap();
        all.set_halo(|at| [0, 1, 2].map(|q| outside(at, q)));
        let all = all.with_boundary(mode).with_boundary_at(0, Side::Low, Boundary::Fixed).clone();
        for q in 0..3 {
            let mut one = Field::from_fn(&grid, |at| inside(at, q)).unwrap();
            one.set_halo(|at| outside(at, q));
            let one = one.with_boundary(mode).with_boundary_at(0, Side::Low, Boundary::Fixed);
            assert_eq!(all.component(q), one.view());
            assert_eq!(all.view_with_halo().index_axis(Axis(3), q), one.view_with_halo());
        }
    }
}

#[test]
fn views_of_components_share_the_storage() {
    let grid = Grid::new([1, 2, 1, 3]).halo([0, 0, 0, 1]);
    let mut field = Field::<[u8; 2], 4>::zeros(&grid).unwrap().with_boundary(Boundary::Nearest);
    assert_eq!(field.view_with_halo().shape(), [1, 2, 1, 5, 2]);
    field.component_mut(1)[[0, 1, 0, 2]] = 5;
    assert_eq!(field.view_with_halo()[[0, 1, 0, 4, 1]], 5);
    field.view_mut()[[0, 0, 0, 0, 1]] = 2;
    field.view_with_halo_mut()[[0, 0, 0, 2, 0]] = 1;
    assert_eq!((field.component(0).sum(), field.component(1).sum()), (1, 7));
    assert!(format!("{field:?}").contains(&format!("shape={:?}", field.part().shape())));
    assert_eq!(field.view().shape(), [1, 2, 1, 3, 2]);

    let single = Field::from_fn(&Grid::new([2]), |[x]| [x == 1]).unwrap();
    assert_eq!(single.view(), ndarray::arr2(&[[false], [true]]));
    let empty = Field::<[f32; 3], 2>::zeros(&Grid::new([0, 3]).halo(1)).unwrap();
    assert_eq!((empty.view().len(), empty.view_with_halo().len()), (0, 30));
}

#[test]
fn a_missing_component_panics() {
    let u = Field::<[f32; 3], 1>::zeros(&Grid::new([4])).unwrap();
    assert_eq!(
        crate::settings::panic_of(|| u.component(3)),
        "a field of 3 components has no component 3"
    );
}

#[test]
fn levels_share_the_halo_of_every_component() {
    let mut u = TimeField::<[i16; 2], 1>::zeros(&Grid::new([1]).halo(1), 2).unwrap();
    u.now_mut().set_halo(|[x]| [x as i16, 9]);
    u.now_mut().set_interior(|_| [3, 4]);
    let copy = u.clone().with_boundary_at(0, Side::High, Boundary::ReflectOdd);
    assert_eq!(u.level(1).view_with_halo(), ndarray::arr2(&[[-1, 9], [0, 0], [1, 9]]));
    assert_eq!(copy.now().view_with_halo(), ndarray::arr2(&[[-1, 9], [3, 4], [-3, -4]]));
}

#[test]
fn components_come_from_arrays_of_any_strides() {
    let grid = Grid::new([2, 6]).halo(1);
    let array = Array3::from_shape_fn((6, 6, 2), |(q, x, y)| (100 * q + 10 * y + x) as f32);
    let strided = array.slice(s![..;-2, ..;-1, ..]).reversed_axes();
    let field = TimeField::<[f32; 3], 2>::from_array(&grid, 2, &strided).unwrap();
    assert_eq!(field.level(1).view(), strided);

    let pixels = Array2::from_shape_fn((6, 2), |(x, y)| [0, 1, 2].map(|q| strided[[y, x, q]]));
    assert_eq!(Field::from_array(&grid, &pixels.t()).unwrap().view(), strided);

    let error = Field::<[f32; 4], 2>::from_array(&grid, &strided).unwrap_err().to_string();
    assert_eq!(error, "an array of shape [2, 6, 3] cannot fill a grid of shape [2, 6, 4]");
}

#[test]
fn planes_start_on_cache_lines_in_different_sets() {
    for shape in [[1, 1, 1], [4, 4, 16], [8, 8, 8], [32; 3], [64; 3], [1, 512, 512], [30, 50, 70]] {
        let field = Field::<[f32; 27], 3>::zeros(&Grid::new(shape)).unwrap();
        let starts = (0..27).map(|q| field.component(q).as_ptr().addr());
        assert!(starts.clone().all(|start| start % 64 == 0));
        let sets: std::collections::HashSet<_> = starts.map(|start| start / 64 % 64).collect();
        assert_eq!(sets.len(), 27, "{shape:?}");
    }
}

#[test]
fn too_many_components_are_an_error() {
    let error = Field::<[u8; 64], 1>::zeros(&Grid::new([usize::MAX / 16])).unwrap_err();
    assert!(matches!(error, stencil_runtime::Error::Allocation { .. }));
}

#[test]
fn fields_and_arrays_with_components_are_arguments() {
    fn binds(_: &mut (impl Input<[u8; 3], 2> + Output<[u8; 3], 2> + ?Sized)) {}
    let grid = Grid::new([2, 2]);
    binds(&mut Field::zeros(&grid).unwrap());
    binds(&mut TimeField::zeros(&grid, 1).unwrap());
    binds(&mut Array3::<u8>::zeros((2, 2, 3)));
    binds(&mut *Array3::<u8>::zeros((3, 2, 2)).view_mut().reversed_axes());
    binds(&mut Array2::from_elem((2, 2), [0; 3]));
}

#[test]
fn generic_code_sees_plain_elements() {
    fn copy<T: Element, const N: usize>(field: &Field<T, N>) -> Array<T, Dim<[usize; N]>>
    where
        Dim<[usize; N]>: Dimension,
    {
        let copy = Field::from_array(&field.grid(), &field.view()).unwrap();
        copy.with_boundary(Boundary::Constant(T::default())).view().to_owned()
    }
    let field = Field::from_array(&Grid::new([2]), &ndarray::arr1(&[1.5, 2.5])).unwrap();
    assert_eq!(copy(&field).to_vec(), [1.5, 2.5]);
}
