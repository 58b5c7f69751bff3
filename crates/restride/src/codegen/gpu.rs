//! Prints a kernel in OpenCL C or CUDA.

use super::Item;
use super::kernel::{Kernel, SIDE_NAMES};
use super::term::Term;
use super::text::{Text, parameter_list};
use super::tiling::{Sweep, Tiling};
use crate::driver::gpu::{THREADS, WIDEST};
use crate::error::{Result, error};
use crate::layout::tags::Quantity;
use crate::nest::{DST, SRC};

/// What stands before a warning in a kernel's first comment.
pub(super) const WARNING: &str = " * Warning: ";

/// The words in which the two languages differ.
pub(super) struct Language {
    /// What stands before a kernel's name, and what after the number of its threads.
    kernel: [&'static str; 2],
    global: &'static str,
    restrict: &'static str,
    local: &'static str,
    /// Likewise round the alignment of a struct.
    aligned: [&'static str; 2],
    long: &'static str,
    thread: &'static str,
    group: &'static str,
    groups: &'static str,
    barrier: &'static str,
    /// What it calls groups, and threads.
    nouns: [&'static str; 2],
    name: &'static str,
    /// The parameters of 8 bytes that every device takes, and the most that any is known to.
    most_parameters: [usize; 2],
}

pub(super) const OPENCL: Language = Language {
    kernel: ["__kernel __attribute__((reqd_work_group_size(", ", 1, 1))) void"],
    global: "__global ",
    restrict: "restrict",
    local: "__local",
    aligned: ["__attribute__((aligned(", ")))"],
    long: "long",
    thread: "get_local_id(0)",
    group: "get_group_id(0)",
    groups: "get_num_groups(0)",
    barrier: "barrier(CLK_LOCAL_MEM_FENCE);",
    nouns: ["work-groups", "work-items"],
    name: "OpenCL",
    // The standard promises 1,024 bytes, and NVIDIA's devices take 4,352.
    most_parameters: [128, 544],
};

pub(super) const CUDA: Language = Language {
    kernel: ["extern \"C\" __global__ void __launch_bounds__(", ")"],
    global: "",
    restrict: "__restrict__",
    local: "__shared__",
    aligned: ["__align__(", ")"],
    long: "long long",
    thread: "threadIdx.x",
    group: "blockIdx.x",
    groups: "gridDim.x",
    barrier: "__syncthreads();",
    nouns: ["blocks", "threads"],
    name: "CUDA",
    // That is 4,096 bytes, or 32,764 from CUDA 12.1 and Volta on.
    most_parameters: [512, 4095],
};

impl Language {
    /// Refuses a kernel with more parameters than any device takes, and gives a warning if only some devices take them.
    fn check_parameters(&self, kernel: &Kernel<'_>) -> Result<Option<String>> {
        let count = kernel.sides.iter().map(|side| side.buffer_count()).sum::<usize>() + kernel.arguments().count();
        let (Self { name, most_parameters: [portable, most], .. }, remedy) = (self, "give a sep axis a stride instead");
        let cause = || format!("the kernel has {count} parameters, but {name} promises only {portable}");
        if count > *most {
            return Err(error!(Value, "{}, and no device is known to take over {most}; {remedy}", cause()));
        }
        Ok((count > *portable).then(|| format!("{}, so some devices will refuse it", cause())))
    }
}

struct Printer<'a> {
    kernel: &'a Kernel<'a>,
    tiling: Tiling,
    language: &'a Language,
    name: &'a str,
    /// The type of indices and offsets.
    index: &'a str,
    text: Text,
}

pub(super) fn print(kernel: &Kernel<'_>, item: Item, name: &str, language: &Language) -> Result<String> {
    let warning = language.check_parameters(kernel)?;
    let is_small = kernel.arguments().next().is_none()
        && kernel.sides.iter().all(|side| side.buffer_len().saturating_mul(side.buffer_count()) < 1 << 30);
    let index = if is_small { "int" } else { language.long };
    let mut printer =
        Printer { kernel, tiling: Tiling::new(kernel, item.size), language, name, index, text: Text::default() };
    printer.heading(item, warning);
    printer.types(item.size);
    printer.function();
    Ok(printer.text.finish())
}

impl Printer<'_> {
    /// How many tiles there are along a loop.
    fn tiles_along(&self, index: usize) -> Term {
        self.kernel.loops[index].extent.groups(self.tiling.sizes[index])
    }

    fn tiles(&self) -> Term {
        (0..self.kernel.loops.len()).fold(Term::number(1), |tiles, index| tiles.times(&self.tiles_along(index)))
    }

    fn heading(&mut self, item: Item, warning: Option<String>) {
        let ([groups, threads], tiles) =
            (self.language.nouns, if self.kernel.is_empty() { Term::number(1) } else { self.tiles() });
        let named = self.kernel.constants.iter().filter(|(name, _)| tiles.mentions(name));
        let named: String = named.map(|(name, value)| format!(", with {name} = {value}")).collect();
        self.text.line(format!("/* Launch size: {tiles} {groups} of {THREADS} {threads}, in one dimension{named}."));
        self.text.line(format!(" * Any other number of {groups} also works."));
        self.text.line(format!(" * {}", self.kernel.summary(item)));
        warning.into_iter().for_each(|warning| self.text.line(format!("{WARNING}{warning}")));
        self.text.line(format!(
            " * The buffers must start at multiples of {WIDEST} bytes, and not overlap. Generated by restride. */\n"
        ));
    }

    /// Elements are moved as bits, so the device needs no particular type of float.
    fn types(&mut self, size: usize) {
        let (name, [before, after]) = (self.name, self.language.aligned);
        let alignment = (1 << size.trailing_zeros()).min(WIDEST);
        let word = alignment.min(8);
        let unsigned = ["char", "short", "int", self.language.long][word.ilog2() as usize];
        self.text.line(match size / word {
            1 => format!("typedef unsigned {unsigned} {name}_element;"),
            words => format!(
                "typedef struct {before}{alignment}{after} {{ unsigned {unsigned} words[{words}]; }} {name}_element;"
            ),
        });
        for side in [SRC, DST].into_iter().filter(|&side| side == DST || self.tiling.staged.is_some()) {
            if let width @ 2.. = self.tiling.sweeps[side].width {
                let (bytes, side) = (width * size, SIDE_NAMES[side]);
                self.text.line(format!(
                    "typedef struct {before}{bytes}{after} {{ {name}_element each[{width}]; }} {name}_{side}_vector;"
                ));
            }
        }
    }

    fn function(&mut self) {
        let Self { kernel, name, index, language: Language { global, restrict, local, long, .. }, .. } = *self;
        let types = [format!("{global}{name}_element"), format!("{global}const {name}_element")];
        let pointers =
            [SRC, DST].into_iter().flat_map(|side| kernel.pointers(side).map(move |pointer| (side, pointer)));
        let parameters = pointers.map(|(side, pointer)| format!("{} *{restrict} {pointer}", types[side]));
        let parameters: Vec<String> =
            parameters.chain(kernel.arguments().map(|extent| format!("{long} {extent}"))).collect();
        self.text.line(format!("\n{}{THREADS}{}", self.language.kernel[0], self.language.kernel[1]));
        self.text.line(parameter_list(name, &parameters));
        self.text.open("");
        if kernel.is_empty() {
            return;
        }
        kernel.pointer_tables(&types).for_each(|table| self.text.line(table));
        if let Some((_, len)) = self.tiling.staged {
            self.text.line(format!("{local} {name}_element staged[{len}];"));
        }
        if !kernel.inside.is_empty() {
            self.text.line(format!("const {name}_element zero = {{0}};"));
        }
        kernel.constants.iter().for_each(|(name, value)| self.text.define(index, name, value));
        let sides = if self.tiling.staged.is_some() { &[SRC, DST][..] } else { &[DST] };
        self.text.define("int", "thread", self.language.thread);
        sides.iter().for_each(|&side| self.place_thread(side));

        self.text.define(index, "tiles", self.tiles());
        self.text.open(format!(
            "for ({index} tile = {}; tile < tiles; tile += {})",
            self.language.group, self.language.groups
        ));
        self.place_tile();
        for &side in sides {
            self.sweep(side);
            if self.tiling.staged.is_some() {
                self.text.line(self.language.barrier);
            }
        }
    }

    /// All of a thread's divisions are here, outside the loops.
    fn place_thread(&mut self, side: usize) {
        let (sweep, mut inside) = (&self.tiling.sweeps[side], 1);
        for &index in sweep.order.iter().filter(|&&index| sweep.threads[index] > 1) {
            let ([outer, _], count) = (Term::name("thread").divided(inside), sweep.threads[index]);
            let name = format!("{}_{}", SIDE_NAMES[side], self.kernel.loops[index].name);
            self.text.define("int", &name, outer.divided(count)[1].times(&Term::number(sweep.width_along(index))));
            inside *= count;
        }
    }

    fn place_tile(&mut self) {
        self.text.line(format!("{} rest = tile;", self.index));
        for (index, counter) in self.kernel.loops.iter().enumerate().rev() {
            let (count, size) = (self.tiles_along(index), self.tiling.sizes[index]);
            if count.value() != Some(1) {
                let name = if size == 1 { counter.name.clone() } else { format!("{}_tile", counter.name) };
                let count = count.as_divisor();
                self.text.define(self.index, &name, Term::name(format!("rest % {count}")).times(&Term::number(size)));
                self.text.line(format!("rest /= {count};"));
            }
        }
    }

    fn sweep(&mut self, side: usize) {
        let (kernel, sweep, depth) = (self.kernel, &self.tiling.sweeps[side], self.text.depth());
        let used: usize = sweep.threads.iter().product();
        self.text.open(if used < THREADS { format!("if (thread < {used})") } else { String::new() });
        let (mut conditions, mut in_tile) = (Vec::new(), Term::number(0));
        for &index in sweep.order.iter().rev() {
            let (counter, size) = (&kernel.loops[index], self.tiling.sizes[index]);
            let (name, step) = (&counter.name, sweep.threads[index] * sweep.width_along(index));
            let mut within = if sweep.threads[index] > 1 {
                Term::name(format!("{}_{name}", SIDE_NAMES[side]))
            } else {
                Term::number(0)
            };
            if step < size {
                self.text.line("#pragma unroll");
                self.text.open(format!("for (int {name}_pass = 0; {name}_pass < {size}; {name}_pass += {step})"));
                within = within.plus(&Term::name(format!("{name}_pass")));
            }
            conditions.extend((!size.is_multiple_of(step)).then(|| format!("{within} < {size}")));
            let is_cut = counter.extent.value() != Some(size as i128);
            let start = if is_cut { Term::name(format!("{name}_tile")) } else { Term::number(0) };
            self.text.define(self.index, name, start.plus(&within));
            let is_ragged = counter.extent.value().is_none_or(|extent| extent % size as i128 != 0);
            conditions.extend(is_ragged.then(|| format!("{name} < {}", counter.extent)));
            in_tile = in_tile.plus(
                &within.times(&Term::number(self.tiling.staged.as_ref().map_or(0, |(strides, _)| strides[index]))),
            );
        }
        let limits =
            kernel.loops.iter().filter_map(|counter| Some(format!("{} < {}", counter.name, counter.limit.as_ref()?)));
        conditions.extend(limits);
        if !conditions.is_empty() {
            self.text.open(format!("if ({})", conditions.join(" && ")));
        }
        let statements = self.statements(side, &self.tiling.sweeps[side], &in_tile);
        for (name, value) in kernel.indices_in(&statements.join("\n")) {
            self.text.define(self.index, name, value);
        }
        statements.into_iter().for_each(|statement| self.text.line(statement));
        self.text.close_to(depth);
    }

    /// What a thread does at one place of a sweep, which is at `in_tile` in local memory.
    fn statements(&self, side: usize, sweep: &Sweep, in_tile: &Term) -> Vec<String> {
        let (global, width) = (self.language.global, sweep.width);
        let vector = format!("{}_{}_vector", self.name, SIDE_NAMES[side]);
        let [mut to, mut from] = [DST, SRC].map(|side| self.kernel.element(side));
        let inside = self.kernel.is_inside();
        if width > 1 {
            (to, from) = (format!("*({global}{vector} *)&{to}"), format!("*({global}const {vector} *)&{from}"));
        }
        let stride =
            self.tiling.staged.as_ref().zip(sweep.order.first()).map_or(0, |((strides, _), &first)| strides[first]);
        let staged = |part: usize| format!("staged[{}]", in_tile.plus(&Term::number(part * stride)));
        let moved = |part: usize| if width > 1 { format!("moved.each[{part}]") } else { "moved".to_owned() };
        let kind = if width > 1 { vector.clone() } else { format!("{}_element", self.name) };

        let mut statements = Vec::new();
        match inside {
            _ if side == DST && self.tiling.staged.is_some() => {
                statements.push(format!("{kind} moved;"));
                statements.extend((0..width).map(|part| format!("{} = {};", moved(part), staged(part))));
            }
            Some(inside) => {
                statements.push(format!("{kind} moved;"));
                statements.extend((0..width).map(|part| format!("{} = zero;", moved(part))));
                statements.push(format!("if ({inside}) moved = {from};"));
            }
            None => statements.push(format!("const {kind} moved = {from};")),
        }
        match side {
            DST => statements.push(format!("{to} = moved;")),
            _ => statements.extend((0..width).map(|part| format!("{} = {};", staged(part), moved(part)))),
        }
        statements
    }
}
