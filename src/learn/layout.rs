//! Lays settings out in few lines: whatever fits on one line is written in YAML's flow style.

const WIDTH: usize = 120;

/// An entry of a map, or an element of a list.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// YAML that is never broken, such as `key: item.id`.
    Text(String),
    /// An element of a list has no `key`.
    Map {
        key: Option<String>,
        entries: Vec<Node>,
    },
    List {
        key: String,
        elements: Vec<Node>,
    },
}

impl Node {
    /// From lines in block style, where a key that is left with nothing under it counts for nothing.
    pub fn of_block(lines: &[&str]) -> Vec<Self> {
        let depth = |line: &str| line.len() - line.trim_start().len();
        let mut nodes = Vec::new();
        let mut rest = lines;
        while let Some((line, after)) = rest.split_first() {
            let within = after.iter().take_while(|it| depth(it) > depth(line)).count();
            let (inner, later) = after.split_at(within);
            rest = later;
            let text = line.trim_start();
            let children = Self::of_block(inner);
            let is_list = inner.first().is_some_and(|it| it.trim_start().starts_with("- "));
            nodes.push(match (text.strip_prefix("- "), text.strip_suffix(':')) {
                (Some(element), _) if children.is_empty() => Self::Text(element.into()),
                (Some(first), _) => {
                    let entries = [vec![Self::Text(first.into())], children].concat();
                    Self::Map { key: None, entries }
                }
                (None, Some(_)) if children.is_empty() => continue,
                (None, Some(key)) if is_list => Self::List { key: key.into(), elements: children },
                (None, Some(key)) => Self::Map { key: Some(key.into()), entries: children },
                (None, None) => Self::Text(text.into()),
            });
        }
        nodes
    }

    /// One value as it is, and several as a list.
    pub fn one_or_list(key: &str, values: impl IntoIterator<Item = String>) -> Self {
        match &values.into_iter().collect::<Vec<_>>()[..] {
            [only] => Self::Text(format!("{key}: {only}")),
            all => {
                let elements = all.iter().cloned().map(Self::Text).collect();
                Self::List { key: key.into(), elements }
            }
        }
    }

    pub fn is_map_at(&self, name: &str) -> bool {
        matches!(self, Self::Map { key: Some(key), .. } if key == name)
    }

    /// What opens the node in flow style, what it holds, and what closes it.
    fn parts(&self) -> (String, &[Self], &'static str) {
        match self {
            Self::Text(text) => (text.clone(), &[], ""),
            Self::Map { key: None, entries } => ("{".into(), entries, "}"),
            Self::Map { key: Some(key), entries } => (format!("{key}: {{"), entries, "}"),
            Self::List { key, elements } => (format!("{key}: ["), elements, "]"),
        }
    }

    fn on_one_line(&self) -> String {
        let (open, children, close) = self.parts();
        let children: Vec<_> = children.iter().map(Self::on_one_line).collect();
        format!("{open}{}{close}", children.join(", "))
    }

    /// In flow style, after `start`. A line is broken between entries, which then stand in a column.
    pub fn flow(&self, start: &str) -> Vec<String> {
        let (open, children, close) = self.parts();
        let mut lines = Vec::new();
        let mut line = format!("{start}{open}");
        let margin = " ".repeat(line.chars().count());
        for (nth, child) in children.iter().enumerate() {
            if nth > 0 {
                line.push(',');
                if fits(&line, child) {
                    line.push(' ');
                } else {
                    lines.push(std::mem::replace(&mut line, margin.clone()));
                }
            }
            lines.extend(child.flow(&line));
            line = lines.pop().unwrap_or_default();
        }
        lines.push(line + close);
        lines
    }

    /// In block style, after `start`, down to the nodes that fit on a line.
    pub fn block(&self, start: &str) -> Vec<String> {
        let margin = " ".repeat(start.len());
        let under = |key: &str, nodes: &[Self], bullet: &str| {
            let start = format!("{margin}  {bullet}");
            let lines = nodes.iter().flat_map(|node| node.fitted(&start));
            std::iter::once(format!("{margin}{key}:")).chain(lines).collect()
        };
        match self {
            Self::Map { key: None, entries } => {
                let starts = std::iter::once(start).chain(std::iter::repeat(margin.as_str()));
                entries.iter().zip(starts).flat_map(|(entry, start)| entry.fitted(start)).collect()
            }
            Self::Map { key: Some(key), entries } => under(key, entries, ""),
            Self::List { key, elements } if elements.iter().any(Self::is_map) => {
                under(key, elements, "- ")
            }
            Self::List { .. } | Self::Text(_) => self.flow(start),
        }
    }

    fn is_map(&self) -> bool {
        self.on_one_line().starts_with('{')
    }

    fn fitted(&self, start: &str) -> Vec<String> {
        if fits(start, self) { self.flow(start) } else { self.block(start) }
    }
}

/// Leaves room for a space before the node, and for some closing brackets after it.
fn fits(line: &str, node: &Node) -> bool {
    line.chars().count() + node.on_one_line().chars().count() + 4 <= WIDTH
}
