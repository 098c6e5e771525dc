//! Turns the YAML parser's complaints into ones that say what to do.

const REMEDIES: [(&str, &str); 4] = [
    ("expected sequence start", "a list belongs here: write it in brackets, like [a, b]"),
    ("expected mapping start", "settings belong here, each as `name: value`"),
    ("unexpected end of file", "the file ends too soon: it needs at least `upstreams`"),
    ("tabs disallowed", "a tab cannot indent YAML: use spaces"),
];

/// What web pages and Chinese input methods put in place of YAML's own punctuation.
const LOOKALIKES: [(char, &str); 4] =
    [('\u{a0}', "space"), ('\u{3000}', "space"), ('：', "colon"), ('，', "comma")];

pub fn with_remedy(said: &str, text: &str, line: Option<u64>) -> String {
    let said = said.rsplit_once(" at line ").map_or(said, |(what, _)| what);
    // All of `token:abc` is then one key, and its end may be a secret.
    let key = said.strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
    if let Some((key, _)) = key.and_then(|key| key.split_once([':', '：'])) {
        return format!("write a colon and a space after `{key}`");
    }
    if said.contains("alias") || said.starts_with("reference to unknown") {
        return "YAML takes a leading `*` for an alias: put a pattern in quotes, like \"*Order\""
            .into();
    }
    let remedy = REMEDIES.iter().find(|(start, _)| said.starts_with(start));
    let said = remedy.map_or(said, |(_, remedy)| remedy);
    // The parser may notice only on the next line.
    let first = line.unwrap_or(0).saturating_sub(2) as usize;
    let near =
        (1..).zip(text.lines()).skip(first).take(line.map_or(0, |line| line.min(2) as usize));
    let mut lookalikes = near.flat_map(|(number, line): (u64, _)| {
        let outside_comments = line.split('#').next().unwrap_or_default();
        let found = LOOKALIKES.iter().filter(|(letter, _)| outside_comments.contains(*letter));
        found.map(move |(letter, name)| (number, u32::from(*letter), name))
    });
    match lookalikes.next() {
        Some((number, letter, name)) => {
            format!(
                "{said}; line {number} has U+{letter:04X}, which YAML does not take for a {name}"
            )
        }
        None => said.to_owned(),
    }
}
