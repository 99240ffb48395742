//! Turns the components of an entity into text, as far as the schema can describe them.

use purview::{ComponentKind, Entity, Schema};

use crate::link::{Link, List, Phrase, Span};

const MAX_CHARS: usize = 400;
const MAX_SHOWN_BYTES: usize = 64;

/// Each component's name, size and value. `of` gives the entity's bytes and links of a kind, and the name of its type.
pub(crate) fn components<'a>(
    schema: &Schema,
    limit: usize,
    of: impl Fn(ComponentKind) -> (Option<&'a [u8]>, &'a [Entity], Option<&'a str>),
    link: impl Fn(Entity) -> Link,
) -> List<(String, usize, Phrase)> {
    let kinds = schema.components().map(|(kind, name)| (kind, name, of(kind)));
    let held = kinds.filter(|(.., (bytes, links, _))| bytes.is_some() || !links.is_empty());
    List::new(limit, held, |(kind, name, (bytes, links, type_name))| match bytes {
        Some(bytes) => (name.into(), bytes.len(), vec![Span::Text(text(schema, kind, type_name, bytes))]),
        None => {
            let spans = links.iter().flat_map(|&target| [Span::text(", "), link(target).into()]);
            (name.into(), size_of_val(links), spans.skip(1).collect())
        }
    })
}

fn text(schema: &Schema, kind: ComponentKind, type_name: Option<&str>, bytes: &[u8]) -> String {
    let is_sized = schema.component_info(kind).is_ok_and(|info| info.size.is_some());
    let by_type = || match type_name? {
        name if is_sized => numbers(name, bytes),
        name if name == std::any::type_name::<String>() => {
            Some(format!("{:?}", purview::decode::<&str>(bytes).ok()?))
        }
        _ => None,
    };
    let plain = || str::from_utf8(bytes).ok().filter(|text| !is_sized && !text.contains(char::is_control));
    let text =
        schema.describe_value(kind, bytes).or_else(by_type).or_else(|| Some(format!("{:?}", plain()?)));
    let mut text = text.unwrap_or_else(|| each(bytes, " ", |[byte]| format!("{byte:02x}")));
    if let Some((end, _)) = text.char_indices().nth(MAX_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}

/// A number, or an array of them however it nests.
fn numbers(type_name: &str, bytes: &[u8]) -> Option<String> {
    macro_rules! by_name {
        ($($number:ty),*) => {
            match type_name.trim_start_matches('[').split(';').next()? {
                $(stringify!($number) => Some(each(bytes, ", ", |one| <$number>::from_le_bytes(one).to_string())),)*
                _ => None,
            }
        };
    }
    by_name!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64)
}

fn each<const N: usize>(bytes: &[u8], separator: &str, show: impl Fn([u8; N]) -> String) -> String {
    let (shown, rest) = bytes.split_at(bytes.len().min(MAX_SHOWN_BYTES));
    let items = shown.as_chunks().0.iter().map(|&item| show(item));
    Vec::from_iter(items.chain((!rest.is_empty()).then(|| "…".into()))).join(separator)
}
