//! The types of a method's parameters, as Java source writes them.

use crate::error::{Error, Result};
use crate::tree::{NodeId, Tree};

/// The JVM's limit.
pub(crate) const PARAMETERS_MAX: usize = 255;

const INVALID: Error = Error::Malformed("the parameter types are not a JVM descriptor");
const PRIMITIVES: [(&str, &str); 9] = [
    ("Z", "boolean"),
    ("B", "byte"),
    ("C", "char"),
    ("S", "short"),
    ("I", "int"),
    ("J", "long"),
    ("F", "float"),
    ("D", "double"),
    ("V", "void"),
];

/// Gives `each` the types of a JVM descriptor such as `Ljava/util/List;[IJ`, and counts them.
pub(crate) fn split<'a>(descriptor: &'a str, mut each: impl FnMut(&'a str)) -> Result<usize> {
    let mut rest = descriptor;
    let mut count = 0;
    while !rest.is_empty() {
        let element = rest.trim_start_matches('[');
        let after = match element.strip_prefix('L') {
            Some(class) => class.split_once(';').ok_or(INVALID)?.1,
            None => element
                .strip_prefix(['Z', 'B', 'C', 'S', 'I', 'J', 'F', 'D', 'V'])
                .ok_or(INVALID)?,
        };
        count += 1;
        if count > PARAMETERS_MAX {
            return Err(INVALID);
        }
        each(&rest[..rest.len() - after.len()]);
        rest = after;
    }
    Ok(count)
}

pub(crate) fn of_descriptor(descriptor: &str) -> Result<Vec<String>> {
    let mut types = Vec::new();
    split(descriptor, |one| types.push(of_one_descriptor(one)))?;
    Ok(types)
}

fn of_one_descriptor(descriptor: &str) -> String {
    let element = descriptor.trim_start_matches('[');
    let dimensions = descriptor.len() - element.len();
    let primitive = PRIMITIVES.iter().find(|(letter, _)| *letter == element).map(|it| it.1);
    let class = element.strip_prefix('L').and_then(|class| class.strip_suffix(';'));
    primitive.or(class).unwrap_or(element).replace('/', ".") + &"[]".repeat(dimensions)
}

/// `Class.getName` writes an array as a descriptor.
pub(crate) fn of_class_name(name: &str) -> String {
    if name.starts_with('[') { of_one_descriptor(name) } else { name.to_owned() }
}

/// `sent` holds the arguments of `$invoke`. None if the caller has left the types to the provider.
pub(crate) fn of_invoke(tree: &Tree, sent: NodeId) -> Option<Vec<String>> {
    let [_, types, arguments] = *tree.elements(sent) else { return None };
    let types = tree.elements(types);
    if types.len() != tree.len(arguments) || types.len() > PARAMETERS_MAX {
        return None;
    }
    types.iter().map(|&name| Some(of_class_name(&tree.text(name)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_named_as_in_source() {
        let types = of_descriptor("Ljava/util/List;[[IJ[Lcom/acme/Order$Line;").unwrap();
        assert_eq!(types, ["java.util.List", "int[][]", "long", "com.acme.Order$Line[]"]);
        assert_eq!(of_class_name("[Ljava.lang.String;"), "java.lang.String[]");
        assert_eq!(of_class_name("[B"), "byte[]");
        assert_eq!(of_class_name("Long"), "Long");
        for broken in ["Ljava/util/List", "[", "X", &"I".repeat(PARAMETERS_MAX + 1)] {
            assert!(of_descriptor(broken).is_err(), "{broken}");
        }
    }
}
