//! The compiler behind `#[stencil]`. Use it through `stencil-runtime`, which re-exports it.

mod analysis;
mod emit;
mod expand;
mod ir;
mod schedule;
mod syntax;

use proc_macro::TokenStream;

/// Compiles a function that says what happens at one point into loops over a whole grid.
///
/// ```
/// use stencil_runtime::prelude::*;
///
/// #[stencil(axes(y, x))]
/// fn blur(src: &Field<f32, 2>, dst: &mut Field<f32, 2>, w: f32) {
///     dst = w * (src[y - 1] + src[y + 1] + src[x - 1] + src[x + 1]) + (1.0 - 4.0 * w) * src;
/// }
///
/// let grid = Grid::new([8, 8]).halo(blur::HALO);
/// let a = Field::from_fn(&grid, |_| 1.0)?;
/// let mut b = Field::zeros(&grid)?;
/// blur(&a, &mut b, 0.125)?;
/// assert_eq!((b.view()[[0, 0]], b.view()[[4, 4]]), (0.75, 1.0));
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
///
/// A parameter of type `&Field`, `&mut Field`, `&TimeField` or `&mut TimeField` has a value at each
/// point. Any other is *uniform*: the same everywhere. The function becomes:
///
/// | Item | What it is |
/// |---|---|
/// | `blur(..)` | runs the kernel once, and returns `Result<(), Error>` |
/// | `blur::call(..)` | the same as a `Call`, which takes options |
/// | `blur::HALO` | the halo that is enough for every argument, as `[axis][low, high]` |
/// | `blur::INFO` | a `KernelInfo`: how each field is used |
///
/// The options are `axes(..)`, which names the axes, and `fast_math`, which gives up the bits of the
/// plain loop for speed. The repository's `docs/language.md` has the whole language.
#[proc_macro_attribute]
pub fn stencil(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = match syn::parse::<syn::ItemFn>(item.clone()) {
        Ok(function) => function,
        Err(error) => return syntax::not_a_function(options.into(), item.into(), error).into(),
    };
    let mut errors = syntax::Errors::default();
    let Some(signature) = syntax::Signature::parse(options.into(), &function, &mut errors) else {
        return emit::stub(&function, errors).into();
    };
    let (kernel, uniform_code) = expand::expand(&signature, &function.block, &mut errors);
    let kernel = schedule::simplify(kernel, signature.options.fast_math);
    let uses = analysis::field_uses(&signature, &kernel, &mut errors);
    let block = schedule::block(&kernel, &uses);
    emit::kernel(
        &function,
        &emit::Compiled { signature, kernel, uses, block, uniform_code },
        errors,
    )
    .into()
}
