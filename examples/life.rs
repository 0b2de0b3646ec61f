//! Conway's Game of Life on a torus. The kernel also counts the living.

mod common;

use anyhow::Result;
use ndarray::Array2;
use stencil_runtime::prelude::*;

#[stencil(axes(y, x))]
fn life(cell: &mut TimeField<u8, 2>) -> i64 {
    let column = cell[y - 1] + cell + cell[y + 1];
    let neighbours = column[x - 1] + column + column[x + 1] - cell;
    let lives = neighbours == 3 || (neighbours == 2 && cell == 1);
    cell[t + 1] = lives as u8;
    count(lives)
}

fn plain(cells: &Array2<u8>) -> Array2<u8> {
    let (ny, nx) = cells.dim();
    Array2::from_shape_fn([ny, nx], |(y, x)| {
        let mut neighbours = 0;
        for (dy, dx) in ndarray::indices([3, 3]).into_iter().filter(|&place| place != (1, 1)) {
            neighbours += cells[[(y + ny + dy - 1) % ny, (x + nx + dx - 1) % nx]];
        }
        u8::from(matches!((cells[[y, x]], neighbours), (1, 2) | (_, 3)))
    })
}

fn run(shape: [usize; 2], generations: usize) -> Result<()> {
    // The R-pentomino: five cells that keep changing for over a thousand generations.
    let mut cells = Array2::zeros(shape);
    for [y, x] in [[0, 1], [0, 2], [1, 0], [1, 1], [2, 1]] {
        cells[[shape[0] / 2 + y, shape[1] / 2 + x]] = 1;
    }
    let grid = Grid::new(shape).halo(life::HALO).periodic([true, true]);
    let mut world = TimeField::from_array(&grid, 1, &cells)?;

    let (living, seconds) = common::timed(|| life::call(&mut world).steps(generations).run());
    let living = living?;
    for row in world.now().view().rows() {
        println!(
            "{}",
            row.iter().map(|&cell| if cell == 1 { '#' } else { '.' }).collect::<String>()
        );
    }
    println!("{living} cells live after {generations} generations");

    let (expected, plain_seconds) =
        common::timed(|| (0..generations).fold(cells, |now, _| plain(&now)));
    anyhow::ensure!(living == expected.mapv(i64::from).sum(), "the plain loops count otherwise");
    common::compare((&world.now().view(), seconds), (&expected, plain_seconds))
}

fn main() -> Result<()> {
    run([40, 100], 300)
}

#[test]
fn it_agrees_with_plain_loops() -> Result<()> {
    run([12, 70], 40)
}
