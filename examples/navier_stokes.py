"""A pseudo-spectral Navier-Stokes solver on a periodic box, started from the Taylor-Green vortex.

python navier_stokes.py --ranks 4 --end 5 --plot energy.png
mpirun -n 4 python -m mpi4py navier_stokes.py --mpi --restart run/step-500.npy --end 10

It needs matplotlib and tqdm.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from tqdm import trange

from restride import dist

Field = NDArray[Any]


def cross(a: Any, b: Field) -> Field:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


class Flow:
    """The velocity's spectrum on n^3 modes. Products are taken on a grid 3/2 as fine, so that none is aliased."""

    def __init__(self, comm: dist.Comm, n: int, viscosity: float) -> None:
        self.fft = dist.Fft(dist.Distribution(comm, [3 * n // 2] * 3), float, modes=[n] * 3, norm="forward")
        self.k, self.viscosity = self.fft.wavenumbers(), viscosity
        self.k_squared = sum(k**2 for k in self.k)
        self.real, self.spectral = self.fft.input.zeros(float, (2, 3)), self.fft.output.zeros(complex, (2, 3))

    def taylor_green(self) -> dist.Array:
        grid = self.fft.input
        x, y, z = (2 * np.pi * index / grid.shape[0] for index in np.ogrid[grid.box])
        u = grid.zeros(float, 3)
        u[0].local = np.sin(x) * np.cos(y) * np.cos(z)
        u[1].local = -np.cos(x) * np.sin(y) * np.cos(z)
        return self.fft.forward(u)

    def rate(self, velocity: Field) -> Field:
        """du/dt = u x curl(u) - grad(p) + viscosity * laplace(u), where p keeps the flow free of divergence."""
        self.spectral.local = velocity, 1j * cross(self.k, velocity)
        self.fft.backward(self.spectral, self.real)
        self.real[0].local = cross(*self.real.local)
        force = self.fft.forward(self.real[0], self.spectral[0]).local
        pressure = sum(k * part for k, part in zip(self.k, force, strict=True)) / np.maximum(self.k_squared, 1)
        rate: Field = force - np.array([k * pressure for k in self.k]) - self.viscosity * self.k_squared * velocity
        return rate

    def step(self, velocity: Field, dt: float) -> None:
        """The classic Runge-Kutta step."""
        rate, change = np.zeros_like(velocity), np.zeros_like(velocity)
        for fraction, weight in (0, 1), (0.5, 2), (0.5, 2), (1, 1):
            rate = self.rate(velocity + fraction * dt * rate)
            change += weight * dt / 6 * rate
        velocity += change

    def energy_and_enstrophy(self, velocity: Field) -> Any:
        energy = self.fft.weights() * np.abs(velocity) ** 2 / 2
        return self.fft.input.comm.all_reduce([energy.sum(), (self.k_squared * energy).sum()])


def simulate(comm: dist.Comm, options: argparse.Namespace) -> None:
    flow = Flow(comm, options.n, options.viscosity)
    velocity = flow.fft.output.load(options.restart) if options.restart else flow.taylor_green()
    first, last = (
        int(options.restart.stem.rpartition("-")[2]) if options.restart else 0,
        round(options.end / options.dt),
    )
    history = [(first * options.dt, *flow.energy_and_enstrophy(velocity.local))]
    options.folder.mkdir(parents=True, exist_ok=True)
    for step in trange(first + 1, last + 1, disable=True if comm.rank else None):
        flow.step(velocity.local, options.dt)
        history.append((step * options.dt, *flow.energy_and_enstrophy(velocity.local)))
        if step % options.every == 0 or step == last:
            velocity.save(options.folder / f"step-{step}.npy")
    if comm.rank == 0:
        print("time {:g}, energy {:.13f}, enstrophy {:.13f}".format(*history[-1]))
        if options.plot:
            plot(np.transpose(history), options.plot)


def plot(history: Field, path: Path) -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    for column, name in (1, "mean energy"), (2, "mean enstrophy"):
        figure.add_subplot(1, 2, column, xlabel="time", ylabel=name).plot(history[0], history[column])
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--n", type=int, default=32, help="modes along each axis")
    parser.add_argument("--viscosity", type=float, default=1 / 1600)
    parser.add_argument("--dt", type=float, default=0.01)
    parser.add_argument("--end", type=float, default=0.1, help="the time to stop at")
    parser.add_argument("--folder", type=Path, default=Path("run"), help="for checkpoints")
    parser.add_argument("--every", type=int, default=100, help="steps between checkpoints")
    parser.add_argument("--restart", type=Path, help="a checkpoint of the same n and dt, from any number of ranks")
    parser.add_argument("--plot", type=Path, help="an image of the energy and the enstrophy")
    parser.add_argument("--ranks", type=int, default=1, help="how many to run in process")
    parser.add_argument("--mpi", action="store_true", help="use the ranks of mpirun instead")
    options = parser.parse_args()
    if options.mpi:
        from mpi4py import MPI

        simulate(dist.Comm(MPI.COMM_WORLD), options)
    else:
        dist.run(options.ranks, lambda comm: simulate(comm, options))


if __name__ == "__main__":
    main()
