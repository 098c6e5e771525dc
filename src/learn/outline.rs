//! Every path that the samples of a method have, with the values found there.

use std::collections::{HashMap, HashSet};

use super::value::{DecodedSample, Value};
use super::yaml;
use crate::mapping::{Packing, Path, Root, Step, is_per_try};

const NODES_MAX: usize = 400;
/// A map with more keys than this holds data, not fields.
const FIELDS_MAX: usize = 100;
const EXAMPLES_SHOWN: usize = 3;
const EXAMPLE_CHARS_MAX: usize = 24;

/// One value at a path.
#[derive(Clone, Copy)]
pub struct Occurrence<'a> {
    pub sample: usize,
    /// The map key at the last `*`.
    pub key: Option<&'a str>,
    /// The map key at the last `*` but one.
    pub group: Option<&'a str>,
    pub value: &'a Value,
}

pub struct OutlineNode<'a> {
    pub path: Path,
    /// In the order of the samples.
    pub found: Vec<Occurrence<'a>>,
    /// The delimiter, if the path goes through `split()`.
    pub separator: Option<char>,
    /// The last `*` goes through a map.
    pub in_map: bool,
}

/// A parent comes before its children.
pub struct Outline<'a> {
    pub samples: usize,
    /// See [`DecodedSample::omits_zeros`].
    pub omits_zeros: bool,
    pub call: Vec<OutlineNode<'a>>,
    /// The attachments that a route compares by default.
    pub attachments: Vec<OutlineNode<'a>>,
    /// From `reply` and from `thrown`.
    pub reply: Vec<OutlineNode<'a>>,
}

impl<'a> Outline<'a> {
    pub fn of(decoded_samples: &'a [DecodedSample]) -> Self {
        let start = |root, steps, value: &dyn Fn(&'a DecodedSample) -> Option<&'a Value>| {
            let found = decoded_samples.iter().enumerate().filter_map(|(sample, decoded)| {
                Some(Occurrence { sample, key: None, group: None, value: value(decoded)? })
            });
            let path = Path { root, steps };
            OutlineNode { path, found: found.collect(), separator: None, in_map: false }
        };
        let mut call = OutlineBuilder { nodes: Vec::new(), known: HashSet::new(), separator: None };
        decoded_samples.iter().for_each(|decoded| decoded.reply.gather_texts(&mut call.known));
        for nth in 0.. {
            let argument = |decoded: &'a DecodedSample| match &decoded.args {
                Value::List(args) => args.get(nth),
                _ => None,
            };
            let node = start(Root::Args, vec![Step::name(&nth.to_string())], &argument);
            if node.found.is_empty() {
                break;
            }
            call.visit(node);
        }

        let separator = call.nodes.iter().find_map(|node| node.separator);
        let mut reply = OutlineBuilder { nodes: Vec::new(), known: HashSet::new(), separator };
        decoded_samples.iter().for_each(|decoded| decoded.args.gather_texts(&mut reply.known));
        let keys = call.nodes.iter().filter(|it| it.is_elements()).flat_map(|it| &it.found);
        reply.known.extend(keys.filter_map(|it| it.key).map(str::to_lowercase));
        for (root, threw) in [(Root::Reply, false), (Root::Thrown, true)] {
            let value =
                |decoded: &'a DecodedSample| (decoded.threw == threw).then_some(&decoded.reply);
            let node = start(root, Vec::new(), &value);
            if !node.found.is_empty() {
                reply.visit(node);
            }
        }
        let all = start(Root::Attachments, Vec::new(), &|decoded| Some(&decoded.attachments));
        let attachments = all.compared_attachments();
        let omits_zeros = decoded_samples.iter().any(|decoded| decoded.omits_zeros);
        Self {
            samples: decoded_samples.len(),
            omits_zeros,
            call: call.nodes,
            attachments,
            reply: reply.nodes,
        }
    }

    /// Each path, indented by its depth, and some of the values there.
    pub fn lines(&self) -> Vec<[String; 2]> {
        let line = |node: &OutlineNode| {
            let steps = node.path.steps.len();
            let depth = if node.path.root == Root::Args { steps - 1 } else { steps };
            [format!("{}{}", "  ".repeat(depth), yaml::path(&node.path)), node.examples()]
        };
        self.call.iter().chain(&self.reply).map(line).collect()
    }
}

impl<'a> OutlineNode<'a> {
    pub fn is_elements(&self) -> bool {
        self.path.steps.last() == Some(&Step::Each)
    }

    pub fn wildcards(&self) -> usize {
        self.path.steps.iter().filter(|step| **step == Step::Each).count()
    }

    /// The steps that lead here from `outer`, if this is within it.
    pub fn within(&self, outer: &OutlineNode) -> Option<&[Step]> {
        let steps = self.path.steps.strip_prefix(&outer.path.steps[..]);
        steps.filter(|_| self.path.root == outer.path.root)
    }

    pub fn values(&self) -> impl Iterator<Item = &'a Value> + Clone {
        self.found.iter().map(|found| found.value)
    }

    /// How many values each sample has here.
    pub fn counts(&self, samples: usize) -> Vec<usize> {
        let mut counts = vec![0; samples];
        self.found.iter().for_each(|found| counts[found.sample] += 1);
        counts
    }

    fn examples(&self) -> String {
        let short = |text: &str| match text.char_indices().nth(EXAMPLE_CHARS_MAX) {
            Some((at, _)) => format!("{}…", &text[..at]),
            None => text.to_owned(),
        };
        let mut examples = Vec::new();
        for found in &self.found {
            let value = match found.value {
                Value::Null => "null".into(),
                Value::Scalar(scalar) if scalar.is_bare => short(&scalar.text),
                Value::Scalar(scalar) => yaml::quoted(&short(&scalar.text)),
                Value::List(_) => "a list".into(),
                Value::Fields { class: Some(class), .. } => format!("{class:.120}"),
                Value::Fields { is_map, .. } => if *is_map { "a map" } else { "an object" }.into(),
            };
            let example = match found.key.filter(|_| self.is_elements()) {
                Some(key) => format!("{} => {value}", yaml::quoted(&short(key))),
                None => value,
            };
            if !examples.contains(&example) {
                if examples.len() == EXAMPLES_SHOWN {
                    examples.push("…".into());
                    break;
                }
                examples.push(example);
            }
        }
        if examples.is_empty() { "(always empty)".into() } else { examples.join(", ") }
    }

    fn child(&self, step: Step, found: Vec<Occurrence<'a>>) -> Self {
        let steps = self.path.steps.iter().cloned().chain([step]).collect();
        Self { path: Path { root: self.path.root, steps }, found, ..*self }
    }

    /// A string with one part has no delimiter, and is its own element.
    fn elements(&self) -> Self {
        let mut found = Vec::new();
        for outer in &self.found {
            let element = |key, value| Occurrence { key, group: outer.key, value, ..*outer };
            match outer.value {
                Value::List(elements) => found.extend(elements.iter().map(|it| element(None, it))),
                Value::Scalar(_) if self.separator.is_some() && outer.value.is_present() => {
                    found.push(element(None, outer.value));
                }
                map => found.extend(map.entries().iter().map(|it| element(Some(&*it.0), &it.1))),
            }
        }
        let in_map = self.values().any(|it| matches!(it, Value::Fields { .. }));
        Self { in_map, ..self.child(Step::Each, found) }
    }

    fn unpacked(&self, separator: Option<char>) -> Self {
        let packing = if separator.is_some() { Packing::Split } else { Packing::Json };
        let open = |found: &Occurrence<'a>| match found.value.packed() {
            Some(it) if it.separator == separator => {
                Some(Occurrence { value: &it.value, ..*found })
            }
            _ => separator.map(|_| *found),
        };
        let found = self.found.iter().filter_map(open).collect();
        Self { separator, ..self.child(Step::Unpack(packing), found) }
    }

    fn compared_attachments(&self) -> Vec<Self> {
        let is_signed = self.values().flat_map(Value::entries).any(|(name, _)| name == "ak");
        let mut attachments = self.fields();
        attachments.retain(|it| {
            !matches!(&it.path.steps[..], [Step::Name { name, .. }] if is_per_try(name, is_signed))
        });
        attachments.truncate(NODES_MAX);
        attachments
    }

    fn fields(&self) -> Vec<Self> {
        let mut fields = Vec::<Self>::new();
        let mut by_name = HashMap::new();
        for outer in &self.found {
            for (name, value) in outer.value.entries().iter().filter(|it| !it.0.is_empty()) {
                let nth = *by_name.entry(name).or_insert_with(|| {
                    fields.push(self.child(Step::name(name), Vec::new()));
                    fields.len() - 1
                });
                fields[nth].found.push(Occurrence { value, ..*outer });
            }
        }
        fields
    }
}

struct OutlineBuilder<'a> {
    nodes: Vec<OutlineNode<'a>>,
    /// The values on the other side, in lower case.
    known: HashSet<String>,
    /// The delimiter that the call uses.
    separator: Option<char>,
}

impl<'a> OutlineBuilder<'a> {
    fn visit(&mut self, node: OutlineNode<'a>) {
        if self.nodes.len() >= NODES_MAX {
            return;
        }
        let is_list = node.values().any(|it| matches!(it, Value::List(_)));
        let children = match node.path.steps.last() {
            Some(Step::Unpack(Packing::Split)) => vec![node.elements()],
            _ if node.separator.is_some() => Vec::new(),
            _ if is_list || self.holds_data(&node) => vec![node.elements()],
            _ => match node.values().find_map(Value::packed) {
                Some(packed) => vec![node.unpacked(packed.separator)],
                None if self.names_one_part(&node) => vec![node.unpacked(self.separator)],
                None => node.fields(),
            },
        };
        self.nodes.push(node);
        children.into_iter().for_each(|child| self.visit(child));
    }

    fn is_known(&self, text: &str) -> bool {
        self.known.contains(&text.to_lowercase())
    }

    /// A reply to a delimited string may be one too, though no sample had two parts in it.
    fn names_one_part(&self, node: &OutlineNode) -> bool {
        let texts = node.values().filter_map(Value::scalar);
        let mut texts = texts.filter(|it| !it.text.is_empty()).peekable();
        self.separator.is_some()
            && node.wildcards() == 0
            && texts.peek().is_some()
            && texts.all(|it| !it.is_bare && self.is_known(&it.text))
    }

    /// Whether the maps here are collections. JSON and `Map<String, Object>` use maps for objects too.
    fn holds_data(&self, node: &OutlineNode) -> bool {
        let maps: Vec<_> = node.values().filter(|it| !matches!(it, Value::Null)).collect();
        if maps.is_empty()
            || !maps.iter().all(|it| matches!(it, Value::Fields { is_map: true, .. }))
        {
            return false;
        }
        let keys: HashSet<&str> =
            maps.iter().flat_map(|it| it.entries()).map(|it| &*it.0).collect();
        let is_name = |key: &&str| {
            key.starts_with(|it: char| it.is_alphabetic() || "_@$".contains(it))
                && key.chars().skip(1).all(|it| it.is_alphanumeric() || it == '_')
        };
        let is_code =
            |key: &&str| key.contains(char::is_numeric) || !key.contains(char::is_lowercase);
        let is_wrapper = |map: &&Value| matches!(map.entries(), [(_, Value::Fields { .. })]);
        keys.len() > FIELDS_MAX
            || !keys.iter().all(is_name)
            || keys.iter().all(is_code)
            || keys.iter().all(|key| self.is_known(key))
            || match node.path.root {
                Root::Args => maps.iter().any(|map| is_groups(map) || is_of_one_class(map)),
                _ => node.is_elements() && keys.len() > 1 && maps.iter().all(is_wrapper),
            }
    }
}

fn is_of_one_class(map: &Value) -> bool {
    let classes: HashSet<_> = map.entries().iter().map(|(_, value)| value.class()).collect();
    map.entries().len() > 1 && classes.len() == 1 && !classes.contains(&None)
}

/// Several lists of the same kind of object.
fn is_groups(map: &Value) -> bool {
    let mut kinds = map.entries().iter().map(|(_, list)| match list {
        Value::List(elements) => elements.first().map(Value::entries).filter(|it| !it.is_empty()),
        _ => None,
    });
    let Some(Some(first)) = kinds.next() else { return false };
    let is_alike =
        |other: &[(String, Value)]| other.iter().map(|it| &it.0).eq(first.iter().map(|it| &it.0));
    map.entries().len() > 1 && kinds.all(|kind| kind.is_some_and(is_alike))
}
