//! Tags, and the calls that take layouts, as a Rust program sees them.

use fastrand::Rng;
use half::{bf16, f16};
use num_complex::Complex;
use restride::{ByteOrder, Casting, Conversion, CopyPlan, DType, ErrorKind, Layout, Tags, View, ViewMut};

fn layout(shape: &[usize], tags: &str) -> Layout {
    Layout::new(shape, tags).unwrap()
}

#[test]
fn any_text_parses_or_is_refused_and_what_parses_prints_back() {
    let words = [
        "c",
        "f",
        "C",
        "N",
        "n",
        "N0",
        "N1",
        "N2",
        "sep",
        "vec",
        "stride:",
        "auto",
        "(pad=",
        "(block=",
        "(",
        ")",
        ")",
        ",",
        ",",
        "?",
        ":",
        "->",
        "->0",
        "-",
        "+",
        "*",
        " ",
        "0",
        "1",
        "3",
        "8",
        "k",
        "é",
        "\0",
        ".",
        "4294967296",
        "9223372036854775807",
        "99999999999999999999999999999999999999999",
    ];
    let valid =
        ["c", "f", "sep", "vec", "c(pad=k)", "f(block=3)", "c(block=4294967296)", "stride:-k*2", "stride:auto", "c?"];
    let mut rng = Rng::with_seed(41);
    let (mut parsed, mut planned) = (0, 0);
    for _ in 0..60_000 {
        let shape: Vec<usize> = (0..rng.usize(..4)).map(|_| [0, 1, 3, 5, 1 << 20, 1 << 40][rng.usize(..6)]).collect();
        let mut text = (0..shape.len()).map(|_| valid[rng.usize(..valid.len())]).collect::<Vec<_>>().join(",");
        for _ in 0..[0, 1, 1, 2, 9][rng.usize(..5)] {
            let at = rng.usize(..=text.len());
            if text.is_char_boundary(at) {
                text.insert_str(at, words[rng.usize(..words.len())]);
            }
        }
        match Layout::new(&shape, Tags::from(&text).param("k", 7).strides(shape.iter().map(|_| 5))) {
            Ok(found) => {
                assert_eq!(Layout::new(&shape, found.to_string()).as_ref(), Ok(&found), "{text:?}");
                parsed += 1;
                if parsed % 8 == 0 {
                    let other =
                        Layout::new(&shape, Tags::list(shape.iter().map(|_| valid[rng.usize(..7)])).param("k", 7));
                    planned += usize::from(other.is_ok_and(|other| CopyPlan::new::<u32>(&found, &other).is_ok()));
                }
            }
            Err(refusal) => assert!(refusal.kind() == ErrorKind::Value && refusal.to_string().len() < 400, "{refusal}"),
        }
    }
    assert!(parsed > 5000 && planned > 500, "{parsed} parsed and {planned} planned");
}

#[test]
fn new_tags_lie_over_a_buffer_without_moving_it() {
    let mut data: Vec<u8> = (0..8).collect();
    let seen = |data: &[u8], shape: &[usize], tags: &str| {
        let rows = Layout::new(shape, Tags::list(shape.iter().map(|_| "c"))).unwrap();
        restride::pack(View::new(data, &layout(shape, tags)).unwrap(), &rows).unwrap().concat()
    };
    assert_eq!(seen(&data, &[2, 3], "c,vec"), [0, 1, 2, 4, 5, 6]);
    assert_eq!(seen(&data, &[3, 2], "c(block=2),c"), [0, 2, 1, 3, 4, 6]);
    assert_eq!(seen(&data, &[2, 2], "stride:-4,stride:0"), [4, 4, 0, 0]);

    let nine = View::new(&[9u8], &layout(&[], "")).unwrap().broadcast(&[3, 2]).unwrap();
    let vectors = ViewMut::new(&mut data, &layout(&[2, 3], "c,vec")).unwrap();
    restride::copy(nine, vectors.permuted(&[1, 0]).unwrap()).unwrap();
    assert_eq!(data, [9, 9, 9, 0, 9, 9, 9, 0]);
}

#[test]
fn a_permuted_layout_has_tags_or_is_refused() {
    let turned = layout(&[2, 20, 3], "c,c(block=8),c(pad=5)").permuted(&[2, 0, 1]).unwrap();
    assert_eq!(turned.to_string(), "N0(pad=5),N2,N1(block=8)");
    for tags in ["sep,sep", "c(block=2),c(block=2)"] {
        assert!(layout(&[3, 3], tags).permuted(&[1, 0]).unwrap_err().to_string().contains("permute a view"));
    }
    let buffers = [[0], [1], [2], [3], [4], [5]];
    let view = View::from_buffers(&buffers, &layout(&[2, 3], "sep,sep")).unwrap().permuted(&[1, 0]).unwrap();
    assert_eq!(restride::pack(view, &layout(&[3, 2], "c,c")).unwrap(), [[0, 3, 1, 4, 2, 5]]);
}

#[test]
fn wrong_buffers_are_refused_before_anything_is_written() {
    let (planes, rows) = (layout(&[2, 3], "sep,c"), layout(&[2, 3], "c,c"));
    let plan = CopyPlan::new::<u8>(&rows, &planes).unwrap();
    let mut dst = [vec![7u8; 3], vec![7; 4]];
    let refusal = plan.run_buffers(&[[1u8; 6]], &mut dst).unwrap_err().to_string();
    assert!(refusal.contains("buffer 1 of the destination needs 3 elements, but holds 4"), "{refusal}");
    assert!(plan.run(&[1u8; 6], &mut dst[0]).unwrap_err().to_string().contains("needs 2 buffers, but got 1"));
    assert!(ViewMut::<u8>::from_buffers(&mut dst[..1], &planes).is_err());
    assert_eq!(dst, [vec![7; 3], vec![7; 4]]);
    // The padding of one vector would land on the next.
    assert!(CopyPlan::new::<u8>(&rows, &layout(&[2, 3], "stride:3,vec")).is_err());
}

#[test]
fn ragged_blocks_on_very_many_axes_are_refused_quickly() {
    let [from, to] = ["c", "c(block=2)"].map(|tag| Layout::new(&[3; 25], Tags::list([tag; 25])).unwrap());
    assert!(CopyPlan::new::<u8>(&from, &to).unwrap_err().to_string().contains("65536 parts"));
    let [from, to] =
        ["c(block=63),c(block=10001)", "c(block=64),c(block=10000)"].map(|tags| layout(&[4032, 100_000_000], tags));
    assert!(CopyPlan::new::<u8>(&from, &to).unwrap_err().to_string().contains("parts"));
    let [from, to] = ["sep,c(block=10001)", "c,c(block=10000)"].map(|tags| layout(&[2, 100_000_000], tags));
    assert!(CopyPlan::new::<u8>(&from, &to).unwrap_err().to_string().contains("1024 parts"));
}

#[test]
fn typed_and_untyped_views_convert() {
    let line = layout(&[2], "c");
    let (mut halves, mut turned) = ([f16::ZERO; 2], [Complex::new(0f32, 0.0); 2]);
    let src = [bf16::from_f32(1.5), bf16::from_f32(-4.0)];
    restride::convert(
        View::new(&src, &line).unwrap(),
        ViewMut::new(&mut halves, &line).unwrap(),
        Conversion::new().scale(2),
    )
    .unwrap();
    assert_eq!(halves.map(f32::from), [3.0, -8.0]);

    let src = [Complex::new(1f64, 2.0), Complex::new(0.0, -1.0)];
    let conversion = Conversion::new().conjugate().scale(Complex::new(0.0, 1.0));
    restride::convert(View::new(&src, &line).unwrap(), ViewMut::new(&mut turned, &line).unwrap(), conversion).unwrap();
    assert_eq!(turned, [Complex::new(2.0, 1.0), Complex::new(-1.0, 0.0)]);

    let (bytes, mut flags, mut numbers) = ([1u8, 2, 0, 0], [false; 2], [0u8; 2]);
    let untyped = View::from_bytes(&bytes, 2, &line).unwrap();
    let mut into_numbers = |src: &View<'_, _>, casting| {
        restride::convert::<restride::Untyped, u8>(
            src,
            ViewMut::new(&mut numbers, &line).unwrap(),
            Conversion::new().casting(casting),
        )
    };
    assert_eq!(into_numbers(&untyped, Casting::Unsafe).unwrap_err().kind(), ErrorKind::Type);
    let big_endian = untyped.with_dtype(DType::U16, ByteOrder::Big).unwrap();
    assert!(
        into_numbers(&big_endian, Casting::Safe)
            .unwrap_err()
            .to_string()
            .contains("uint16 to uint8 under the rule 'safe'")
    );
    into_numbers(&big_endian, Casting::SameKind).unwrap();
    assert_eq!(numbers, [2, 0]);

    // A byte of 2 is no bool in Rust.
    let loose = View::from_bytes(&bytes[1..], 1, &line).unwrap().with_dtype(DType::Bool, ByteOrder::NATIVE).unwrap();
    restride::convert(loose, ViewMut::new(&mut flags, &line).unwrap(), Conversion::new()).unwrap();
    assert_eq!(bytemuck::cast_slice::<bool, u8>(&flags), [1, 0]);
}

#[test]
#[cfg(feature = "ndarray")]
fn an_ndarray_is_permuted_in_place_even_if_it_owns_more() {
    let mut array = ndarray::Array3::from_shape_fn((5, 3, 4), |(i, j, k)| 100 * i + 10 * j + k);
    array.slice_collapse(ndarray::s![1..4, .., ..]);
    array.swap_axes(0, 1);
    let expected = array.view().permuted_axes([2, 0, 1]).to_owned();
    assert!(restride::permute_inplace(&mut array, &[0, 0, 1]).is_err());
    restride::permute_inplace(&mut array, &[2, 0, 1]).unwrap();
    assert!(array.is_standard_layout() && array == expected);

    array.slice_collapse(ndarray::s![.., 1.., ..]);
    assert!(restride::permute_inplace(&mut array, &[2, 0, 1]).unwrap_err().to_string().contains("contiguous"));
}

#[test]
fn a_huge_stride_that_is_never_taken_overflows_nothing() {
    let (src, dst) = (Layout::strided(&[1], &[1 << 60]).unwrap(), Layout::new(&[1], "c(block=8)").unwrap());
    let mut out = [9u8; 8];
    restride::CopyPlan::new::<u8>(&src, &dst).unwrap().run(&[5], &mut out).unwrap();
    assert_eq!(out, [5, 0, 0, 0, 0, 0, 0, 0]);
}
