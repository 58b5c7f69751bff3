#!/usr/bin/env bash
# Runs a command on Open MPI ranks that stay on this machine: mpirun.sh vader|tcp RANKS COMMAND...
set -euo pipefail
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl="self,$1" OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
# Tests run side by side, so ranks neither keep a core nor spin on it.
export OMPI_MCA_mpi_yield_when_idle=1
exec mpirun --oversubscribe --bind-to none --timeout 300 -n "$2" "${@:3}"
