//! Assembles tool calls from fragments, whichever of id, index and name a server leaves out.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::engine::{Call, Opaque};
use crate::json::{self, Json};
use crate::model::stitch::{Fragment, Stitcher};

#[derive(Deserialize)]
pub struct CallFragment<'a> {
    index: Option<i64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<FunctionFragment<'a>>,
    extra_content: Option<Json>,
    // Workers AI's own form has no `function` around these two.
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct FunctionFragment<'a> {
    name: Option<String>,
    /// A piece of a string or, from some servers, the whole object.
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Default)]
pub struct Calls(Vec<Partial>);

#[derive(Default)]
struct Partial {
    index: Option<i64>,
    call: Call,
    stitcher: Stitcher,
    extra_content: Option<Json>,
}

impl Calls {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Returns how many bytes the fragment added.
    pub fn push(&mut self, fragment: CallFragment) -> usize {
        let flat = FunctionFragment { name: fragment.name, arguments: fragment.arguments };
        let FunctionFragment { name, arguments } = fragment.function.unwrap_or(flat);
        let (id, name) = (fragment.id.unwrap_or_default(), name.unwrap_or_default());
        let Fragment(arguments) = arguments.map(Fragment::of_any).unwrap_or_default();
        let place = self.place_of(fragment.index, &id, &name, &arguments).unwrap_or_else(|| {
            self.0.push(Partial::default());
            self.0.len() - 1
        });
        let Some(partial) = self.0.get_mut(place) else { return 0 };
        let before = partial.bytes();
        partial.index = partial.index.or(fragment.index);
        partial.extra_content = fragment.extra_content.or(partial.extra_content.take());
        partial.call.arguments.push_str(&partial.stitcher.push(&arguments));
        for (field, value) in [(&mut partial.call.id, id), (&mut partial.call.tool, name)] {
            if field.is_empty() {
                *field = value;
            }
        }
        partial.bytes().saturating_sub(before)
    }

    /// The call that a fragment continues, if it does not begin one.
    fn place_of(
        &self,
        index: Option<i64>,
        id: &str,
        name: &str,
        arguments: &[u8],
    ) -> Option<usize> {
        let same_index = |partial: &Partial| {
            index.is_none() || partial.index.is_none() || partial.index == index
        };
        let continued = self
            .0
            .iter()
            .rposition(|partial| same_index(partial) && (id.is_empty() || partial.call.id == id));
        match continued {
            Some(place) if !self.0.get(place)?.is_over_before(name, arguments) => Some(place),
            // A signature may come alone, before its call.
            _ => self.0.iter().rposition(|partial| partial.is_blank() && same_index(partial)),
        }
    }

    pub fn finish(&mut self, source: &str) -> Vec<Call> {
        let (mut partials, mut early) = (Vec::<Partial>::new(), None);
        for mut partial in self.0.drain(..) {
            if !partial.is_blank() {
                partial.extra_content = partial.extra_content.or(early.take());
                partials.push(partial);
            } else if let Some(stray) = partial.extra_content {
                // It came under an index that no call took, so it is the nearest call's.
                let owner = partials.last_mut().map_or(&mut early, |last| &mut last.extra_content);
                owner.get_or_insert(stray);
            }
        }
        let opaque = |fields| Opaque { source: source.to_owned(), fields };
        partials
            .into_iter()
            .map(|partial| Call { opaque: partial.extra_content.map(opaque), ..partial.call })
            .collect()
    }
}

impl Partial {
    fn bytes(&self) -> usize {
        let extra = self.extra_content.as_ref().map_or(0, |extra| extra.text().len());
        self.call.id.len() + self.call.tool.len() + self.call.arguments.len() + extra
    }

    fn is_blank(&self) -> bool {
        self.call.id.is_empty() && self.call.tool.is_empty() && self.call.arguments.is_empty()
    }

    /// Whether a fragment is a whole new call, from a server that gives every call the same index
    /// and id. Others repeat the name in each fragment of one call.
    fn is_over_before(&self, name: &str, arguments: &[u8]) -> bool {
        let Call { tool, arguments: so_far, .. } = &self.call;
        let complete =
            || so_far.trim_end().ends_with('}') && json::parse::<IgnoredAny>(so_far).is_ok();
        !name.is_empty()
            && !tool.is_empty()
            && (name != tool || arguments.starts_with(b"{") && complete())
    }
}
