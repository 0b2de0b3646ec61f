//! Each compile error, at the user's own tokens. `TRYBUILD=overwrite` records new messages.

#[test]
fn messages() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
