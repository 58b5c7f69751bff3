//! Arrays on every device that can be opened, against `ndarray`. `scripts/test.sh` installs one that runs on the CPU.

use ndarray::{Array3, ArrayD, s};
use restride::device::{self, Device};
use restride::dist::{self, Distribution, GridOptions, PencilOrder, Pencils};
use restride::{Conversion, Error, ErrorKind, Order};

fn devices() -> Vec<Device> {
    restride::unstable::assert_has_a_device();
    device::available().iter().map(|name| Device::open(name).unwrap()).collect()
}

fn cells() -> Array3<i32> {
    Array3::from_shape_fn((13, 35, 9), |(z, y, x)| (z * 10_000 + y * 100 + x) as i32)
}

fn downloaded<T: restride::Element>(array: &device::Array<T>) -> ArrayD<T> {
    let mut on_host = ArrayD::from_elem(array.shape(), T::zeroed());
    array.download(&mut on_host).unwrap();
    on_host
}

#[test]
fn views_are_copied_and_converted() -> restride::Result<()> {
    let cells = cells();
    let wanted = cells.slice(s![2..11;-2, .., ..]).permuted_axes([2, 0, 1]).into_dyn();
    for gpu in devices() {
        let view = gpu.upload(&cells)?.sliced(0, 2..11, -2)?.permuted(&[2, 0, 1])?;
        assert_eq!(downloaded(&view.to_contiguous(Order::F)?), wanted);
        let halves = gpu.zeros::<f64>(view.shape())?;
        device::convert(&view, &halves, Conversion::new().scale(0.5))?;
        assert_eq!(downloaded(&halves), wanted.mapv(|cell| f64::from(cell) / 2.0));
    }
    Ok(())
}

#[test]
fn a_copy_may_overlap_its_source_and_a_refusal_writes_nothing() -> restride::Result<()> {
    for gpu in devices() {
        let line = gpu.upload(&[1u8, 2, 3, 4, 5])?;
        device::copy(&line.sliced(0, 0..4, -1)?, &line.sliced(0, 1..5, 1)?)?;
        assert_eq!(device::copy(&gpu.zeros(&[4])?, &line).unwrap_err().kind(), ErrorKind::Value);
        assert_eq!(downloaded(&line).as_slice(), Some(&[1, 4, 3, 2, 1][..]));
    }
    Ok(())
}

#[test]
fn distributed_arrays_are_transposed_and_get_their_halos() -> restride::Result<()> {
    let cells = cells();
    for gpu in devices() {
        dist::run(4, |comm| {
            let pencils = Pencils::new(&comm, cells.dim().into(), Some([2, 2]), PencilOrder::Contiguous)?;
            let (x, mut z) =
                (pencils.x().scatter_on(&gpu, Some((&cells).into()), 0)?, pencils.z().zeros_on(&gpu, &[])?);
            pencils.x_to_z(&x, &mut z)?;
            let own = pencils.z().local_box();
            assert_eq!(downloaded(&z.local()), cells.slice(s![.., own[1].clone(), own[2].clone()]).into_dyn());

            let slabs = Distribution::new(&comm, cells.shape(), GridOptions::new().grid(&[4, 1, 1]).halo(&[1, 0, 0]))?;
            let mut u = z.redistribute(&slabs)?;
            u.fill_halo()?;
            let below = (slabs.local_box()[0].start + 12) % 13;
            assert_eq!(downloaded(&u.padded().indexed(0, 0)?), cells.slice(s![below, .., ..]).into_dyn());
            Ok::<_, Error>(())
        })?;
    }
    Ok(())
}
