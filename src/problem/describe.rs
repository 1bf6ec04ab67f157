//! Words for an unknown and for a free motion, in errors' messages.

use nalgebra::Vector3;

use super::motions::Floating;
use crate::error::{Error, Result, error};
use crate::space::Space;

/// A part of a motion below this share of the rest is rounding error.
const NEGLIGIBLE: f64 = 1e-7;

fn position(space: &Space, node: usize) -> Result<Vec<f64>> {
    let dimension = space.mesh().space_dimension();
    Ok(space.node_positions()?.read(node * dimension..(node + 1) * dimension)?.into_owned())
}

/// Numbers in brackets, to eight digits, with those that are negligible against `scale` as 0.
pub(super) fn tuple(values: &[f64], scale: f64) -> String {
    let number = |&value: &f64| match format!("{value:.7e}").parse::<f64>().unwrap_or(value) {
        value if value.abs() <= NEGLIGIBLE * scale => "0".to_owned(),
        value if (1e-4..1e8).contains(&value.abs()) => format!("{value}"),
        value => format!("{value:e}"),
    };
    format!("({})", values.iter().map(number).collect::<Vec<_>>().join(", "))
}

/// The axis that a direction lies along, or else its components.
fn direction(values: &[f64]) -> String {
    let largest =
        values.iter().fold(0.0, |largest: f64, &value| if value.abs() > largest.abs() { value } else { largest });
    match Vec::from_iter((0..values.len()).filter(|&k| values[k].abs() > NEGLIGIBLE * largest.abs()))[..] {
        [axis] if values.len() <= 3 => ["x", "y", "z"][axis].to_owned(),
        [component] => format!("component {component}"),
        _ => tuple(&Vec::from_iter(values.iter().map(|value| value / largest)), 1.0),
    }
}

/// Where an unknown of a space with no parts lies: at its node, or in the middle of the entity of its moment.
pub(super) fn point(space: &Space, unknown: usize) -> Result<String> {
    let point = match space.vector_basis(0)? {
        Some(basis) => space.place_of_moment(basis, unknown)?,
        None => position(space, unknown / space.element().components())?,
    };
    Ok(tuple(&point, 0.0))
}

/// An unknown by its component and position, since its index means nothing to the user.
pub(super) fn unknown(space: &Space, unknown: usize) -> Result<String> {
    if space.is_mixed() {
        let index = space.parts().take_while(|&(_, first)| first <= unknown).count() - 1;
        let (part, first) = space.part_at(index)?;
        return Ok(format!("{} in part {index}", self::unknown(part, unknown - first)?));
    }
    let (size, point) = (space.element().components(), point(space, unknown)?);
    if space.element().piola().is_some() {
        return Ok(format!("a moment near {point}"));
    }
    Ok(if size == 1 { format!("the value at {point}") } else { format!("component {} at {point}", unknown % size) })
}

/// Combines the motions until each has a mode of its own, taking the rotations first so that translations come out
/// pure.
fn separate(mut rest: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let mut done: Vec<Vec<f64>> = Vec::new();
    for mode in (0..rest[0].len()).rev() {
        let best = (0..rest.len()).max_by(|&a, &b| rest[a][mode].abs().total_cmp(&rest[b][mode].abs()));
        let Some(best) = best.filter(|&best| rest[best][mode].abs() > NEGLIGIBLE) else { continue };
        let pivot = rest.swap_remove(best);
        for motion in rest.iter_mut().chain(&mut done) {
            let factor = motion[mode] / pivot[mode];
            motion.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        done.insert(0, Vec::from_iter(pivot.iter().map(|value| value / pivot[mode])));
    }
    done
}

/// The error for parts of a mixed space that nothing holds.
fn floating_parts(space: &Space, Floating { node, motions, counts, owners, .. }: Floating) -> Result<Error> {
    let mut causes = Vec::new();
    for motion in separate(motions) {
        let moved = owners.iter().zip(&motion).filter(|(_, factor)| factor.abs() > NEGLIGIBLE);
        let mut parts = Vec::from_iter(moved.map(|(&part, _)| part));
        parts.dedup();
        let cause = match parts[..] {
            [part] if space.part(part)?.element().components() > 1 => format!("part {part} is free to move rigidly"),
            [part] => format!("any constant can be added to part {part}, as to the pressure of an enclosed flow"),
            _ => format!("constants or rigid motions can be added to the parts {parts:?} together"),
        };
        causes.extend((!causes.contains(&cause)).then_some(cause));
    }
    let place =
        if counts.1 > 1 { format!("on the body that holds {}, ", unknown(space, node)?) } else { String::new() };
    Ok(error!(
        Singular,
        "the problem has no unique solution: {place}{}; add a Dirichlet constraint on that part, leave an outlet open, or \
         declare the problem floating() to get the solution of zero mean",
        causes.join(", and ")
    ))
}

/// The error for a body that nothing holds.
pub(super) fn floating(space: &Space, floating: Floating) -> Result<Error> {
    if space.is_mixed() {
        return floating_parts(space, floating);
    }
    let Floating { node, size, motions, counts, .. } = floating;
    let (width, origin) = (space.element().components(), position(space, node)?);
    let body = match counts {
        (_, 1) => "the body".to_owned(),
        (1, all) => format!("the body that holds the point {} (one of {all} separate ones)", tuple(&origin, size)),
        (loose, all) => {
            format!("the body that holds the point {} (one of {loose} loose ones among {all})", tuple(&origin, size))
        }
    };
    if !space.element().is_continuous() {
        return Ok(error!(
            Singular,
            "the problem has no unique solution: a constant or a rigid motion can be added to it on {body}; in a \
             discontinuous space, join the cells with terms under di() and impose boundary values with terms under \
             ds(), or declare it with LinearProblem::floating"
        ));
    }
    if width == 1 {
        return Ok(error!(
            Singular,
            "the problem has no unique solution: any constant can be added to it on {body}, which is unconstrained; \
             fix a value there with a Dirichlet constraint, add a Robin or mass term, or declare it with \
             LinearProblem::floating to get the solution of zero mean"
        ));
    }
    let padded = |values: &[f64]| Vector3::from_fn(|k, _| values.get(k).copied().unwrap_or(0.0));
    let phrases = Vec::from_iter(separate(motions).iter().map(|motion| {
        let (shift, spin) = motion.split_at(width);
        if spin.iter().all(|value| value.abs() <= NEGLIGIBLE) {
            return format!("translate along {}", direction(shift));
        }
        let spin = if width == 2 { Vector3::z() * spin[0] } else { padded(spin) };
        let centre = padded(&origin) + spin.cross(&padded(shift)) * (size / spin.norm_squared());
        let centre = tuple(&centre.as_slice()[..width], size);
        match width {
            2 => format!("rotate about {centre}"),
            _ => format!("rotate about an axis along {} through {centre}", direction(spin.as_slice())),
        }
    }));
    Ok(error!(
        Singular,
        "the problem has no unique solution: {body} is not fully constrained, and is free to {}; add Dirichlet \
         constraints that stop this, hold it with a spring term, or declare it with LinearProblem::floating",
        phrases.join(", ")
    ))
}
