//! What the name of a method says that it does, and to what.

use super::names::Name;

/// Words that are parted by white space.
pub type Words = &'static str;

/// These may stand before the verb.
const PREFIXES: Words = "batch bulk multi async sync do try force auto admin internal inner rpc";
const BATCH: Words = "batch bulk multi many all each list ids";
/// What follows one of these says how the thing is found, and not what it is.
const PREPOSITIONS: Words = "by for to from with of in on if or and";
const CREATING: Words =
    "create add insert save register place submit book open issue new generate apply enroll upload";
/// A later call for the same thing is a newer version of it.
const STORING: Words = "save update upsert put modify edit replace set sync store overwrite";
/// Beside those that store or remove, these set a state that a later call may set again.
const SETTING: Words = "change reset rename mark assign reassign enable disable activate deactivate \
    freeze unfreeze lock unlock block unblock ban bind unbind approve reject close suspend resume";
/// Each call has an effect of its own, whatever came before it.
const ADDITIVE: Words = "add increase incr increment decrease decr decrement deduct charge credit \
    debit reduce subtract adjust append award reward grant send notify pay refund transfer record log reserve \
    consume recharge deposit withdraw accrue earn spend track";
/// The list is the new state as a whole, or its elements stand or fall together.
const INDIVISIBLE: Words = "replace set reset overwrite assign reassign rebind reorder sort rank \
    arrange merge swap checkout retain keep full atomic atomically transaction tx";
const OTHER_WRITES: Words = "accept ack acknowledge acquire activate allocate approve archive \
    attach audit authorize ban bind block broadcast buy cancel capture change claim clean clear \
    close collect commit complete confirm copy deactivate del delete deliver destroy detach disable \
    dispatch drop emit enable enqueue evict exec execute expire finish flush follow freeze handle \
    import init invalidate invite join kick leave like link lock logout mark migrate move \
    notice on pause persist post print process publish purchase purge push receive redeem refresh \
    reject release remind remove rename renew report restore resume retry return revoke rollback \
    run schedule sell settle ship sign start stop subscribe suspend take terminate toggle trigger \
    unbind unblock unfollow unfreeze unlink unlock unregister unsubscribe use void vote write";
const READING: Words = "get find query search exists exist is are has have can contains describe \
    lookup retrieve page paginate ping echo health mget";
/// Each of these is a write in some application: `listItem`, `selectCourse`, `readMessage`.
const MOSTLY_READING: Words = "list count select load fetch read view show browse scan export \
    download calc calculate compute sum estimate preview quote suggest recommend match filter \
    compare parse convert format resolve";
/// These answer a question, so a bare `true` or code is their data.
const ASKING: Words = "check validate verify test should need needs supports login authenticate";
const READ_NOUNS: Words = "info detail details summary stats statistics history total balance \
    price stock status state profile tree options overview version size";
/// In `refundList` and `payStatus` the first word is no verb.
const NOUNS_TOO: Words = "refund pay audit report record log transfer charge credit debit deposit \
    reward track notice import invite vote";

pub fn is_among(word: &str, words: Words) -> bool {
    words.split_ascii_whitespace().any(|it| it == word)
}

/// Whether two words are the same but for the ending of a plural.
pub fn is_same_noun(a: &str, b: &str) -> bool {
    let is_plural_of = |plural: &str, singular: &str| {
        let with_ies = plural.strip_suffix("ies").zip(singular.strip_suffix('y'));
        matches!(plural.strip_prefix(singular), Some("s" | "es"))
            || with_ies.is_some_and(|(a, b)| a == b)
    };
    a == b || is_plural_of(a, b) || is_plural_of(b, a)
}

pub fn is_plural(word: &str) -> bool {
    word.ends_with('s') && !["ss", "us", "sms"].iter().any(|end| word.ends_with(end))
}

pub fn is_writing_verb(word: &str) -> bool {
    let lists = [CREATING, STORING, ADDITIVE, INDIVISIBLE, OTHER_WRITES];
    lists.iter().any(|words| is_among(word, words))
}

/// What a name suggests, before any reply is seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suggests {
    Write,
    Read,
    /// A read if it returns data.
    Lookup,
    /// It ends as the name of a read does, but its first word may be an unknown verb.
    Noun,
    /// A read if it returns anything.
    Question,
    Nothing,
}

pub struct MethodWords {
    all: Vec<String>,
    /// The index of the verb.
    verb: usize,
}

impl MethodWords {
    pub fn of(method: &str) -> Self {
        let all = Name::of_text(method).words().to_vec();
        let is_verb = |word: &String| {
            is_writing_verb(word)
                || [READING, MOSTLY_READING, ASKING].iter().any(|words| is_among(word, words))
        };
        // In `syncList` the first word is the verb, and in `batchList` it is not.
        let is_prefix = |pair: &&[String]| match pair[0].as_str() {
            "sync" => is_among(&pair[1], READING) || is_among(&pair[1], ADDITIVE),
            word => is_among(word, PREFIXES) && (is_verb(&pair[1]) || is_among(word, BATCH)),
        };
        let verb = all.windows(2).collect::<Vec<_>>().iter().take_while(|it| is_prefix(it)).count();
        Self { all, verb }
    }

    fn verb(&self) -> &str {
        self.all.get(self.verb).map_or("", String::as_str)
    }

    fn after_verb(&self) -> impl Iterator<Item = &str> + Clone {
        self.all.iter().skip(self.verb + 1).map(String::as_str)
    }

    /// What the verb acts on: `user` and `address` in `saveUserAddressById`.
    pub fn object(&self) -> impl Iterator<Item = &str> {
        let words =
            self.after_verb().skip_while(|it| is_among(it, "or and") || is_among(it, STORING));
        let words = words.take_while(|it| !is_among(it, PREPOSITIONS));
        words.filter(|it| !is_among(it, BATCH) && !is_among(it, "info async"))
    }

    pub fn noun(&self) -> Option<&str> {
        self.object().last()
    }

    /// Whether one argument would be the id of one thing, as it is not in `removeAddressByUserId`.
    pub fn is_by_id(&self) -> bool {
        let how = self.after_verb().skip_while(|it| !is_among(it, PREPOSITIONS));
        let mut words = how.filter(|it| !is_among(it, "by id no primary key"));
        words.all(|word| self.object().any(|it| it == word))
            && !self.says_batch()
            && !self.noun().is_some_and(is_plural)
    }

    pub fn suggests(&self) -> Suggests {
        let verb = self.verb();
        let rest: Vec<_> = self.after_verb().take_while(|it| *it != "by").collect();
        let also_writes =
            rest.windows(2).any(|it| is_among(it[0], "or and then") && is_writing_verb(it[1]));
        let has_particle = rest.first().is_some_and(|it| is_among(it, "in out off down"));
        let last = rest.last().copied().unwrap_or(verb);
        let ends_as_a_read = [READING, "list count"].iter().any(|words| is_among(last, words));
        if also_writes {
            Suggests::Write
        } else if is_among(verb, READING) {
            Suggests::Read
        } else if has_particle && is_among(verb, "check count") {
            if rest.len() == 1 { Suggests::Write } else { Suggests::Nothing }
        } else if is_among(verb, ASKING) {
            Suggests::Question
        } else if is_among(verb, MOSTLY_READING) {
            Suggests::Lookup
        } else if is_writing_verb(verb) {
            // In `refundQuery` the first word is a noun.
            if is_among(last, "query search") {
                Suggests::Lookup
            } else if is_among(verb, NOUNS_TOO) && (ends_as_a_read || is_among(last, READ_NOUNS)) {
                Suggests::Nothing
            } else {
                Suggests::Write
            }
        } else if ends_as_a_read {
            Suggests::Lookup
        } else if is_writing_verb(last) {
            Suggests::Write
        } else if is_among(last, READ_NOUNS) || is_among(last, "of") || self.has("by") {
            Suggests::Noun
        } else {
            Suggests::Nothing
        }
    }

    fn has(&self, words: Words) -> bool {
        self.all.iter().any(|word| is_among(word, words))
    }

    pub fn says_batch(&self) -> bool {
        self.has(BATCH)
    }

    /// Unlike `says_batch`, this takes no `ids` or `list` for a sign.
    pub fn says_bulk(&self) -> bool {
        self.has("batch bulk multi many each")
    }

    pub fn counts(&self) -> bool {
        self.has("count sum calc calculate compute")
    }

    pub fn creates(&self) -> bool {
        is_among(self.verb(), CREATING)
    }

    pub fn stores(&self) -> bool {
        is_among(self.verb(), STORING)
    }

    pub fn deletes(&self) -> bool {
        is_among(self.verb(), "delete del remove evict invalidate")
    }

    pub fn creates_one_thing(&self) -> bool {
        is_among(self.verb(), "create insert place")
    }

    pub fn removes(&self) -> bool {
        self.deletes() || self.verb() == "cancel"
    }

    /// A resend of such a call may undo a later one.
    pub fn overwrites(&self) -> bool {
        self.stores() || self.removes() || is_among(self.verb(), SETTING)
    }

    pub fn is_additive(&self) -> bool {
        is_among(self.verb(), ADDITIVE)
    }

    /// `batchSetPrice` sets each of many prices, and `setPrices` may set the list of them.
    pub fn is_indivisible(&self) -> bool {
        let is_for_each = self.has("batch bulk") && is_among(self.verb(), "set reset assign");
        self.has(INDIVISIBLE) && !is_for_each
    }

    /// A 1 from such a method is the first of its ids, and not a count of rows.
    pub fn returns_an_id(&self) -> bool {
        is_among(self.verb(), "create place open new generate")
    }

    /// Such as `syncAll`, which may remove whatever its list lacks.
    pub fn may_replace(&self) -> bool {
        is_among(self.verb(), "sync refresh reload init put apply bind")
    }

    /// Such as `createOrder`, whose list may be the lines of that order.
    pub fn makes_or_stores(&self) -> bool {
        self.creates() || self.stores() || is_among(self.verb(), "confirm pay ship post settle")
    }
}
