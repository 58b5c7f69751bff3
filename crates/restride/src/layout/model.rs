//! Random layouts for tests, each with its tags and with a table of offsets that owes nothing to the product.
//!
//! The product turns tags into strides. This lays the elements down one after another instead, by nesting boxes.

use fastrand::Rng;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Separate,
    Vector,
    Plain,
    Padded(usize),
    Blocked(usize),
    /// A stride of this many times what lies inside. It may be negative.
    Spaced(isize),
}

#[derive(Debug)]
pub(crate) struct Model {
    pub shape: Vec<usize>,
    pub tags: String,
    pub buffer_count: usize,
    pub buffer_len: usize,
}

/// What a place in a buffer holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cell {
    /// The element with this number in C order.
    Element(usize),
    Padding,
    Gap,
}

pub(crate) fn random_shape(rng: &mut Rng, max_len: usize) -> Vec<usize> {
    let extents = [1, 2, 3, 3, 3, 4, 5, 8, 12, 16, 20, 31, 64, 67, 150, 700];
    let mut shape = Vec::new();
    for _ in 0..rng.usize(0..7) {
        let extent = extents[rng.usize(..extents.len())];
        if shape.iter().product::<usize>() * extent <= max_len {
            shape.push(extent);
        }
    }
    shape
}

impl Model {
    /// The model, and the cells of its buffers one after another.
    pub fn random(rng: &mut Rng, shape: &[usize]) -> (Self, Vec<Cell>) {
        loop {
            let mut kinds: Vec<Kind> = Vec::new();
            for &extent in shape {
                kinds.push(match rng.u8(..16) {
                    0 | 1 if extent < 70 => Kind::Separate,
                    2..=4 if extent < 20 && !kinds.contains(&Kind::Vector) => Kind::Vector,
                    5 => Kind::Padded([1, 2, 7, 16, 1500][rng.usize(..5)]),
                    6..=9 => Kind::Blocked([1, 2, 3, 4, 6, 8, 8, 16, 16, 50, 64][rng.usize(..11)]),
                    10 => Kind::Spaced([-1, -1, 1, 2, -3][rng.usize(..5)]),
                    _ => Kind::Plain,
                });
            }
            let mut order: Vec<usize> =
                (0..shape.len()).filter(|&axis| !matches!(kinds[axis], Kind::Separate | Kind::Vector)).collect();
            order.reverse();
            if rng.bool() {
                rng.shuffle(&mut order);
            }
            if let Some(built) = Self::build(shape, &kinds, &order) {
                return built;
            }
        }
    }

    /// `order` lists the nested axes from the fastest. `None` if it would be mostly padding, or too many buffers.
    fn build(shape: &[usize], kinds: &[Kind], order: &[usize]) -> Option<(Self, Vec<Cell>)> {
        let limit = 6 * shape.iter().product::<usize>() + 5000;
        let mut tags = vec![String::new(); shape.len()];
        // Each cell holds an index, or is a gap.
        let mut cells: Vec<Option<[u16; 6]>> = vec![Some([0; 6])];
        let repeat = |cells: &[Option<[u16; 6]>], axis: usize, steps: Vec<usize>| {
            let moved = |step: usize| {
                cells.iter().map(move |cell| {
                    cell.map(|mut index| {
                        index[axis] += step as u16;
                        index
                    })
                })
            };
            (cells.len() * steps.len() <= limit).then(|| steps.into_iter().flat_map(moved).collect::<Vec<_>>())
        };
        if let Some(axis) = kinds.iter().position(|&kind| kind == Kind::Vector) {
            cells = repeat(&cells, axis, (0..shape[axis] + usize::from(shape[axis] == 3)).collect())?;
            tags[axis] = "vec".to_owned();
        }
        for axis in (0..shape.len()).rev() {
            if let Kind::Blocked(size) = kinds[axis] {
                cells = repeat(&cells, axis, (0..size).collect())?;
            }
        }
        for (level, &axis) in order.iter().enumerate() {
            let mut steps: Vec<usize> = (0..shape[axis]).collect();
            tags[axis] = format!("N{level}");
            match kinds[axis] {
                Kind::Blocked(size) => {
                    steps.retain(|step| step % size == 0);
                    tags[axis] += &format!("(block={size})");
                }
                Kind::Spaced(times) => {
                    tags[axis] += &format!(":stride:{times}*{}", cells.len());
                    cells.resize(cells.len() * times.unsigned_abs(), None);
                    if times < 0 {
                        steps.reverse();
                    }
                }
                _ => {}
            }
            cells = repeat(&cells, axis, steps)?;
            if let Kind::Padded(multiple) = kinds[axis] {
                cells.resize(cells.len().next_multiple_of(multiple), None);
                tags[axis] += &format!("(pad={multiple})");
            }
        }
        let buffer_len = cells.len();
        for axis in (0..shape.len()).rev().filter(|&axis| kinds[axis] == Kind::Separate) {
            cells = repeat(&cells, axis, (0..shape[axis]).collect())?;
            tags[axis] = "sep".to_owned();
        }
        let number = |index: [u16; 6]| {
            shape.iter().zip(index).try_fold(0, |number, (&extent, own)| {
                (usize::from(own) < extent).then(|| number * extent + usize::from(own))
            })
        };
        let cell = |cell: &Option<[u16; 6]>| {
            cell.map_or(Cell::Gap, |index| number(index).map_or(Cell::Padding, Cell::Element))
        };
        let model =
            Self { shape: shape.to_vec(), tags: tags.join(","), buffer_count: cells.len() / buffer_len, buffer_len };
        (model.buffer_count <= 300).then(|| (model, cells.iter().map(cell).collect()))
    }
}

/// The bytes of `cells`, where element `k` is the `k`-th of `elements`.
pub(crate) fn lay_out(cells: &[Cell], elements: &[u8], item_size: usize, [padding, gap]: [u8; 2]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(cells.len() * item_size);
    for cell in cells {
        match *cell {
            Cell::Element(number) => bytes.extend_from_slice(&elements[number * item_size..][..item_size]),
            Cell::Padding => bytes.resize(bytes.len() + item_size, padding),
            Cell::Gap => bytes.resize(bytes.len() + item_size, gap),
        }
    }
    bytes
}
