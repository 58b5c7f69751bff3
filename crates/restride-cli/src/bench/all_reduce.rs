//! Times and checks `all_reduce`.

use anyhow::Result;
use clap::Args;
use restride::{ByteOrder, Casting, Conversion, DType, Layout, Op, Order, View, ViewMut};

use super::permute::buffer;
use super::ranks::{Contest, Options};

/// Each rank's elements repeat after this many, so that any rank can check its result by a small local fold.
const PERIOD: usize = 61;

#[derive(Args)]
pub struct AllReduce {
    /// The bytes on each rank, such as 64M [default: from 8 bytes to 64M]
    #[arg(long, value_parser = crate::list::parse_size)]
    size: Option<usize>,
    /// The element type
    #[arg(long, default_value = "float64")]
    dtype: DType,
    /// sum, product, min, max, and, or or xor
    #[arg(long, default_value = "sum")]
    op: Op,
    #[command(flatten)]
    options: Options,
}

impl AllReduce {
    pub fn run(&self) -> Result<()> {
        self.op.check(self.dtype)?;
        let sizes = self.size.map_or(vec![8, 1 << 10, 64 << 10, 1 << 20, 64 << 20], |size| vec![size]);
        self.options
            .run(2, |contest| sizes.iter().try_for_each(|size| self.measure(contest, size.div_ceil(self.dtype.size()))))
    }

    fn measure(&self, contest: &mut Contest<'_>, count: usize) -> Result<()> {
        let (&Self { dtype, op, .. }, comm) = (self, contest.comm.clone());
        let (size, layout) = (dtype.size(), Layout::contiguous(&[count], Order::C)?);
        let bytes = count.saturating_mul(size);
        let (mut src, mut dst, periods) = (buffer(bytes)?, buffer(bytes)?, periods(comm.size(), dtype)?);
        let own = &periods[comm.rank() * PERIOD * size..][..PERIOD * size];
        src.iter_mut().zip(own.iter().cycle()).for_each(|(byte, &value)| *byte = value);
        contest.measure(format!("{op} of {dtype} ({count},)"), bytes, || {
            let src = View::from_bytes(&src, size, &layout)?.with_dtype(dtype, ByteOrder::Little)?;
            comm.all_reduce(
                src,
                ViewMut::from_bytes(&mut dst, size, &layout)?.with_dtype(dtype, ByteOrder::Little)?,
                op,
            )
        })?;
        let wanted = restride::reduce_bytes(&periods, comm.size(), PERIOD, dtype, op)?;
        contest.check(dst[..bytes].chunks(wanted.len()).all(|period| wanted.starts_with(period)))
    }
}

/// One period of small random numbers for each rank.
fn periods(ranks: usize, dtype: DType) -> Result<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(0);
    let numbers: Vec<u8> = (0..ranks * PERIOD).map(|_| rng.u8(..8)).collect();
    let (mut bytes, layout) = (vec![0; numbers.len() * dtype.size()], Layout::contiguous(&[numbers.len()], Order::C)?);
    let to = ViewMut::from_bytes(&mut bytes, dtype.size(), &layout)?.with_dtype(dtype, ByteOrder::Little)?;
    restride::convert(&numbers, to, Conversion::new().casting(Casting::Unsafe))?;
    Ok(bytes)
}
