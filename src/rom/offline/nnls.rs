//! Sparse non-negative least squares: the method of Lawson and Hanson, stopped as soon as it is near enough.

use nalgebra::DVector;

use crate::dense::Dense;
use crate::error::Result;
use crate::rom::orthonormal::{combination, download};

/// A column depends on the chosen ones if they leave less than this share of it.
const DEPENDENT: f64 = 1e-10;

/// The chosen columns as Q R, and their weights.
#[derive(Default)]
struct Chosen {
    indices: Vec<usize>,
    weights: Vec<f64>,
    q: Vec<DVector<f64>>,
    /// Each column down to its diagonal.
    r: Vec<Vec<f64>>,
}

impl Chosen {
    /// Takes a column in, unless it depends on the others.
    fn add(&mut self, index: usize, mut column: DVector<f64>) -> bool {
        let (length, mut parts) = (column.norm(), vec![0.0; self.q.len()]);
        for _ in 0..2 {
            for (part, direction) in parts.iter_mut().zip(&self.q) {
                let own = direction.dot(&column);
                column.axpy(-own, direction, 1.0);
                *part += own;
            }
        }
        let left = column.norm();
        if left <= DEPENDENT * length {
            return false;
        }
        parts.push(left);
        self.indices.push(index);
        self.weights.push(0.0);
        self.q.push(column / left);
        self.r.push(parts);
        true
    }

    /// Drops a column. Rotations make R a triangle again.
    fn remove(&mut self, place: usize) {
        self.indices.remove(place);
        self.weights.remove(place);
        self.r.remove(place);
        for k in place..self.r.len() {
            let length = self.r[k][k].hypot(self.r[k][k + 1]);
            let (cosine, sine) = (self.r[k][k] / length, self.r[k][k + 1] / length);
            for column in &mut self.r[k..] {
                (column[k], column[k + 1]) =
                    (cosine * column[k] + sine * column[k + 1], cosine * column[k + 1] - sine * column[k]);
            }
            self.r[k].pop();
            let (first, second) = (&self.q[k], &self.q[k + 1]);
            (self.q[k], self.q[k + 1]) = (first * cosine + second * sine, second * cosine - first * sine);
        }
        self.q.pop();
    }

    /// The weights of any sign that come nearest to the target.
    fn fit(&self, target: &DVector<f64>) -> Vec<f64> {
        let mut weights = Vec::from_iter(self.q.iter().map(|direction| direction.dot(target)));
        for (k, column) in self.r.iter().enumerate().rev() {
            let own = weights[k] / column[k];
            weights.iter_mut().zip(column).for_each(|(weight, entry)| *weight -= own * entry);
            weights[k] = own;
        }
        weights
    }
}

/// Positive weights for few rows of a block, whose weighted sum is within a distance of the target, or as near as it can
/// be. Also gives the distance that is left.
pub(super) fn sparse_weights(rows: &Dense, target: &DVector<f64>, distance: f64) -> Result<(Vec<(usize, f64)>, f64)> {
    let mut lengths = vec![0_f64; rows.rows()];
    for column in 0..rows.columns() {
        lengths.iter_mut().zip(rows.column(column)?.to_vec()?).for_each(|(sum, entry)| *sum += entry * entry);
    }
    let (mut chosen, mut residual) = (Chosen::default(), target.clone());
    let mut is_open = Vec::from_iter(lengths.iter().map(|&square| square > 0.0));
    for _ in 0..4 * target.len() {
        if residual.norm() <= distance {
            break;
        }
        let gains = combination(rows, residual.as_slice())?
            .to_vec()?
            .into_iter()
            .zip(&lengths)
            .map(|(gain, square)| gain / square.sqrt());
        let open = gains.enumerate().filter(|&(index, gain)| is_open[index] && gain > DEPENDENT * residual.norm());
        let Some((index, _)) = open.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        is_open[index] = false;
        if !chosen.add(index, download(&rows.block(index..index + 1, 0..rows.columns())?)?.row(0).transpose()) {
            continue;
        }
        // The weights go towards the fit until one of them reaches zero.
        loop {
            let fit = chosen.fit(target);
            let stops = chosen.weights.iter().zip(&fit).enumerate().filter(|(_, (_, new))| **new <= 0.0);
            let stops = stops.map(|(place, (old, new))| (place, if *old > 0.0 { old / (old - new) } else { 0.0 }));
            let Some((place, share)) = stops.min_by(|a, b| a.1.total_cmp(&b.1)) else {
                chosen.weights = fit;
                break;
            };
            chosen.weights.iter_mut().zip(fit).for_each(|(old, new)| *old += share * (new - *old));
            is_open[chosen.indices[place]] = chosen.indices[place] != index;
            chosen.remove(place);
        }
        residual.copy_from(target);
        chosen.q.iter().for_each(|direction| residual.axpy(-direction.dot(target), direction, 1.0));
    }
    let mut weights = Vec::from_iter(chosen.indices.into_iter().zip(chosen.weights));
    weights.sort_by_key(|weight| weight.0);
    Ok((weights, residual.norm()))
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;
    use crate::device::test_devices;
    use crate::rom::orthonormal::upload;

    #[test]
    fn few_points_with_positive_weights_integrate_the_first_powers() {
        let points = DMatrix::from_fn(201, 8, |point, power| (point as f64 / 100.0 - 1.0).powi(power as i32));
        let exact = DVector::from_fn(8, |power, _| if power % 2 == 0 { 2.0 / (power as f64 + 1.0) } else { 0.0 });
        for device in test_devices() {
            let (weights, left) = sparse_weights(&upload(&device, &points).unwrap(), &exact, 1e-12).unwrap();
            assert!(weights.len() <= 8 && left <= 1e-12 && weights.iter().all(|it| it.1 > 0.0), "{weights:?}");
            let sums: DVector<f64> =
                weights.iter().map(|&(point, weight)| points.row(point).transpose() * weight).sum();
            assert!((sums - &exact).amax() < 1e-11);
        }
    }
}
