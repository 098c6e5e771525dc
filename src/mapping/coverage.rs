//! Which paths of a mapping real messages bear out.
//!
//! fastjson2 and JSON leave out empty fields, so one message cannot tell those from misspelt ones.

use backorder_codec::{Kind, NodeId, Reply, Request, Tree};

use super::Mapping;
use super::items::root_of;
use super::packed::{self, Packed, is_collection};
use super::path::{Path, Root, Step};
use super::settings::ReplySettings;
use super::unreadable::describe;

pub struct Coverage<'m> {
    mapping: &'m Mapping,
    paths: Vec<PathCoverage>,
}

struct PathCoverage {
    path: Path,
    /// The most steps that led to a value. None until a message had the root.
    steps: Option<usize>,
    /// What stood in the way of the next step.
    obstacle: String,
}

impl<'m> Coverage<'m> {
    pub fn new(mapping: &'m Mapping) -> Self {
        let replies = [&mapping.reply].into_iter().chain(&mapping.on_throw);
        let all = mapping.request.edited_paths().chain(mapping.request.read_paths());
        let mut paths = Vec::<PathCoverage>::new();
        for path in all.chain(replies.flat_map(ReplySettings::paths)) {
            let roots = [Root::Args, Root::Attachments, Root::Reply, Root::Thrown];
            if roots.contains(&path.root) && paths.iter().all(|it| it.path != path) {
                paths.push(PathCoverage { path, steps: None, obstacle: String::new() });
            }
        }
        Self { mapping, paths }
    }

    /// Messages that cannot be decoded are passed over.
    pub fn add(&mut self, request: &Request, reply: &Reply) {
        let mapping = self.mapping;
        let proto = self.mapping.proto();
        let mut call = mapping.decode(request);
        let mut reply = reply.decode(request, proto);
        for reach in &mut self.paths {
            match (reach.path.root, &mut call, &mut reply) {
                (Root::Args | Root::Attachments, Ok(call), _) => {
                    let root = root_of(call, &reach.path);
                    reach.walk(&mut call.tree, root, mapping.separator());
                }
                (root @ (Root::Reply | Root::Thrown), _, Ok(reply))
                    if reply.threw == (root == Root::Thrown) =>
                {
                    reach.walk(&mut reply.tree, reply.value, mapping.separator_for(reply.threw));
                }
                _ => {}
            }
        }
    }

    /// Each path that never led to a value, with the step that failed and the fields that are there.
    pub fn unmatched(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.paths.iter().filter_map(|reach| match reach.steps {
            None if reach.path.root == Root::Thrown => Some((&reach.path, "no exception was seen")),
            None => Some((&reach.path, "no value was seen")),
            Some(steps) if steps < reach.path.steps.len() => Some((&reach.path, &*reach.obstacle)),
            Some(_) => None,
        })
    }
}

impl PathCoverage {
    fn walk(&mut self, tree: &mut Tree, root: NodeId, separator: &str) {
        let mut nodes = vec![root];
        let mut packed = Packed::new(separator);
        for taken in 0..=self.path.steps.len() {
            nodes.retain(|&node| tree.kind(node) != Kind::Null);
            let Some(&holder) = nodes.iter().max_by_key(|&&node| tree.len(node)) else { return };
            let next = self.path.steps.get(taken);
            if self.steps < Some(taken) {
                let here = self.path.prefix(taken);
                let what = describe(tree, holder);
                self.steps = Some(taken);
                self.obstacle = match next {
                    Some(Step::Each) if is_collection(tree, holder) => {
                        format!("`{here}` was empty")
                    }
                    Some(step) => format!("`{step}` has no value in `{here}`, {what}"),
                    None => String::new(),
                };
            }
            nodes = next.map_or(Vec::new(), |step| take(tree, &mut packed, nodes, step));
        }
    }
}

fn take(tree: &mut Tree, packed: &mut Packed, mut nodes: Vec<NodeId>, step: &Step) -> Vec<NodeId> {
    match *step {
        Step::Unpack(packing) => {
            nodes.into_iter().filter_map(|node| packed.value_of(tree, node, packing)).collect()
        }
        Step::Class => {
            nodes.retain(|&node| tree.class_name(node).is_some());
            nodes
        }
        _ => packed::children(tree, nodes, step).iter().map(|child| child.node).collect(),
    }
}

/// What `steps` lead to. Where they go into a packed string, that is the whole string.
pub fn reached_by(tree: &mut Tree, root: NodeId, steps: &[Step]) -> Vec<NodeId> {
    let steps = steps.iter().take_while(|step| !matches!(step, Step::Unpack(_)));
    steps.fold(vec![root], |nodes, step| take(tree, &mut Packed::new(","), nodes, step))
}

impl Mapping {
    pub fn proto(&self) -> Option<&backorder_codec::ProtoSchema> {
        self.proto.as_ref()
    }

    /// See [`backorder_codec::DecodedRequest::expect_positional_args`].
    pub fn expects_positional_args(&self) -> bool {
        self.positional
    }

    /// `masks`, with those from `item` and `row` spelled out from the root of their message.
    pub fn spelled_out(&self, masks: &[Path]) -> Vec<Path> {
        let rows = [&self.reply].into_iter().chain(&self.on_throw).flat_map(|it| &it.rows);
        let spell = |mask: &Path| match mask.root {
            Root::Row => rows.clone().map(|rows| mask.under(&rows.from)).collect(),
            _ => vec![mask.under(self.request.item_path())],
        };
        masks.iter().flat_map(spell).collect()
    }
}
