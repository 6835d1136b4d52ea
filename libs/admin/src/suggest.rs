//! What a mistyped name may have been meant to be.

/// At this, one slip in three letters is still near.
const MIN_LIKENESS: f64 = 0.65;
/// Comparing costs the product of the two lengths, for every name.
const MAX_NAME_BYTES: usize = 255;

/// A hint that gives the nearest of `names`, if one is near. Pass only names that the asker may see.
pub fn did_you_mean<'a>(mistyped: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    if mistyped.len() > MAX_NAME_BYTES {
        return None;
    }
    let mistyped = mistyped.to_lowercase();
    let near = names.into_iter().filter_map(|name| {
        let longer = name.len().max(mistyped.len()).max(1);
        let likeness = |slips: usize| 1.0 - slips as f64 / longer as f64;
        let could_be_near = likeness(name.len().abs_diff(mistyped.len())) >= MIN_LIKENESS;
        let slips = could_be_near.then(|| strsim::osa_distance(&mistyped, &name.to_lowercase()))?;
        (likeness(slips) >= MIN_LIKENESS).then_some((slips, name))
    });
    near.min().map(|(_, name)| format!("Did you mean {name:?}?"))
}
