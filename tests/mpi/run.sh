#!/bin/sh
# Runs the tests under mpirun on this machine, with 1 to 4 ranks. Needs Open MPI, and jq.
# FEATURES may add to those of the build, so that it is shared with another.
set -eu
cd "$(dirname "$0")/../.."
features="--locked --features mpi,${FEATURES:-}"
mpirun="mpirun --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
[ "$(id -u)" != 0 ] || mpirun="$mpirun --allow-run-as-root"
mpirun="timeout 600 $mpirun"

built() {
    cargo "$@" $features --message-format json | jq -r 'select(.executable) | .executable'
}
own=$(built test --test mpi --no-run)
suite=$(built test --test suite --no-run)
STENCIL_TEST_FOLDER=$(mktemp -d)
export STENCIL_TEST_FOLDER
trap 'rm -r "$STENCIL_TEST_FOLDER"' EXIT

for ranks in 1 2 3 4; do
    $mpirun -n $ranks "$own" --test-threads 1 --quiet
    # Here every grid is split. Left out are the tests that use one field from several threads at once,
    # that expect a panic which only one rank has, that are about GPUs, or that make thousands of calls.
    STENCIL_TEST_SPLIT=1 $mpirun -n $ranks "$suite" --test-threads $((ranks == 1 ? 2 : 1)) --quiet \
        --skip threads:: --skip a_closure_that_panics --skip devices:: --skip the_last_vector \
        --skip same_bits_in_every_run --skip each_step_of_a_long_run --skip the_most_levels
done
$mpirun -n 3 "$own" --ignored --quiet
case $features in *cuda*)
    tests/emulator/run.sh $mpirun -n 2 "$own" --test-threads 1 --quiet results:: failures::
esac
STENCIL_TEST_SPLIT=1 STENCIL_LAUNCHERS="$mpirun -n 1;$mpirun -n 2;$mpirun -n 3;$mpirun -n 4" \
    cargo test $features --test random_kernels
