//! The type and the shape of the root's array, for the ranks of a broadcast or a scatter that have no array yet.
//!
//! It is plain text, so ranks in any language understand it, and it is sent only if some rank asks for it.

use super::communicator::Comm;
use super::state::CommState;
use crate::dtype::{ByteOrder, DType};
use crate::error::{Result, error};
use crate::layout::PerAxis;
use crate::region::{ElementType, LocalArray};

#[derive(Debug, Clone)]
pub(crate) struct Announcement {
    pub element_type: ElementType,
    pub shape: PerAxis<usize>,
    /// Whether the root's caller had the elements in the other byte order.
    pub was_swapped: bool,
}

impl Announcement {
    pub fn of(array: &LocalArray<'_>) -> Self {
        Self { element_type: array.element_type().clone(), shape: array.shape().into(), was_swapped: false }
    }

    /// One field on each line: the shape, the size, the two byte orders, and the number or the description.
    fn to_text(&self) -> String {
        let Self { element_type, shape, was_swapped } = self;
        let shape: Vec<String> = shape.iter().map(usize::to_string).collect();
        let name = match (element_type.dtype(), element_type.descr()) {
            (Some(dtype), _) => format!("number {dtype}"),
            (None, Some(descr)) => format!("descr {descr}"),
            (None, None) => "bytes ".to_owned(),
        };
        let is_big = element_type.byte_order() == Some(ByteOrder::Big);
        format!("{}\n{}\n{is_big}\n{was_swapped}\n{name}", shape.join(" "), element_type.size())
    }

    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(5, '\n');
        let shape = fields.next()?.split_whitespace().map(|extent| extent.parse().ok()).collect::<Option<_>>()?;
        let (size, is_big, was_swapped) =
            (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let element_type = match fields.next()?.split_once(' ')? {
            ("number", name) => ElementType::number(
                name.parse::<DType>().ok()?,
                if is_big { ByteOrder::Big } else { ByteOrder::Little },
            ),
            ("descr", descr) => ElementType::described(descr, size),
            _ => ElementType::bytes(size),
        };
        Some(Self { element_type, shape, was_swapped })
    }
}

impl Comm {
    /// Gets the root's announcement, on a rank that has no array. The call itself follows, or else a refusal of it.
    pub(crate) fn ask_root(&self, call: &str, root: usize) -> Result<Announcement> {
        let has_root = self.check_root(root).and_then(|()| match root == self.rank() {
            true => Err(error!(Value, "the root needs an array, but has none")),
            false => Ok(()),
        });
        has_root.map_err(|refusal| self.refuse_with(call, refusal))?;
        let mut state = self.lock()?;
        state.ask(call, &format!("root {root}"))?;
        let heard = state.announce(call, root, None)?;
        drop(state);
        let announcement = str::from_utf8(&heard).ok().and_then(Announcement::parse);
        announcement.ok_or_else(|| self.refuse_with(call, error!(Value, "the root's announcement cannot be read")))
    }
}

impl CommState {
    /// What every rank of a rooted call does once some rank has asked. Only the root needs an announcement.
    pub(super) fn announce(&mut self, call: &str, root: usize, own: Option<&Announcement>) -> Result<Vec<u8>> {
        self.agree(call, Ok(&format!("root {root}")))?;
        self.share(root, own.map(Announcement::to_text).unwrap_or_default().as_bytes())
    }
}
