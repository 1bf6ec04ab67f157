//! Chooses one side for a group's facets that lie between two cells, so that their normals agree.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::Group;
use super::host::{Host, cross, dot, sub};
use super::jacobian::is_mirrored;
use super::labels::Names;
use super::search::{Place, Wanted, key};

/// Finds, for each group of facets, those that are to be seen from their second cell.
pub(super) fn choose(groups: &mut [Group], host: &Host, cells: &Names) {
    let dimension = host.dimension() - 1;
    // Points have no neighbours to agree with.
    let mut groups = Vec::from_iter(groups.iter_mut().filter(|group| group.dimension == dimension && dimension > 0));
    let key_of = |place: Place| key::<4>(corners(host, place));
    let wanted = Wanted::new(dimension, groups.iter().flat_map(|group| places(group)).map(key_of).collect());
    if wanted.len() == 0 {
        return;
    }
    let sides = Vec::from_iter((0..wanted.len()).map(|_| Mutex::new(Vec::new())));
    wanted.scan(host, |slot, place| sides[slot].lock().expect("no holder of the lock panics").push(place));
    let sides = Vec::from_iter(sides.into_iter().map(|sides| sides.into_inner().unwrap_or_default()));

    let cell = |place: Place| host.parts[usize::from(place.block)].first_cell + place.cell as usize;
    for group in &mut groups {
        let pair = |first: Place| match sides[wanted.slot(&key_of(first))?][..] {
            [a, b] => Some([first, if a == first { b } else { a }]),
            _ => None,
        };
        let mut inner = Vec::from_iter(places(group).filter_map(pair));
        inner.sort_unstable_by_key(|&[first, _]| (cells.origin(cell(first)), first.local));
        let rims = inner.iter().map(|&[first, _]| rim(host, first));
        let turned = spread(&rims.collect::<Vec<_>>());
        group.turned = inner.into_iter().zip(turned).filter_map(|(pair, turned)| turned.then_some(pair)).collect();
    }
}

fn places(group: &Group) -> impl Iterator<Item = Place> {
    let run = |(block, local, cells): (usize, usize, &[u32])| {
        Vec::from_iter(cells.iter().map(|&cell| Place { block: block as u8, local: local as u8, cell }))
    };
    group.places().flat_map(run)
}

fn corners<'a>(host: &'a Host, place: Place) -> impl Iterator<Item = u32> + 'a {
    let part = &host.parts[usize::from(place.block)];
    let facet = part.cell_type.shape().entities(host.dimension() - 1)[usize::from(place.local)];
    facet.iter().map(move |&vertex| part.cell(place.cell as usize)[usize::from(vertex)])
}

/// An edge or an end of a facet, and the direction in which the facet runs through it as seen from outside its cell.
type Ridge = ([u32; 2], bool);

fn rim(host: &Host, place: Place) -> Vec<Ridge> {
    let part = &host.parts[usize::from(place.block)];
    let (shape, local) = (part.cell_type.shape(), usize::from(place.local));
    let (facet, nodes) = (shape.entities(host.dimension() - 1)[local], Vec::from_iter(corners(host, place)));
    let edge = |to: usize| sub(shape.vertices()[usize::from(facet[to])], shape.vertices()[usize::from(facet[0])]);
    let listed = cross(edge(1), if facet.len() == 2 { [0.0, 0.0, 1.0] } else { edge(2) });
    let forward = (dot(listed, shape.facet_normal(local)) > 0.0) != is_mirrored(host, part, place.cell as usize);
    match nodes[..] {
        [tail, head] => vec![([tail; 2], forward), ([head; 2], !forward)],
        _ => {
            (nodes.iter().zip(nodes.iter().cycle().skip(1))).map(|(&a, &b)| (key([a, b]), (a < b) == forward)).collect()
        }
    }
}

/// Which facets to turn, so that two which alone share a ridge run through it in opposite directions.
///
/// The first facet of each connected sheet stays as it is.
fn spread(rims: &[Vec<Ridge>]) -> Vec<bool> {
    let mut at_ridge = FxHashMap::<_, Vec<_>>::default();
    for (facet, rim) in rims.iter().enumerate() {
        rim.iter().for_each(|&(ridge, direction)| at_ridge.entry(ridge).or_default().push((facet, direction)));
    }
    let mut turned = vec![None; rims.len()];
    for seed in 0..rims.len() {
        let mut work = vec![(seed, false)];
        while let Some((facet, turn)) = work.pop() {
            if turned[facet].is_some() {
                continue;
            }
            turned[facet] = Some(turn);
            for (ridge, _) in &rims[facet] {
                if let [a, b] = at_ridge[ridge][..] {
                    work.push((if a.0 == facet { b.0 } else { a.0 }, turn != (a.1 == b.1)));
                }
            }
        }
    }
    turned.into_iter().map(|turn| turn == Some(true)).collect()
}
