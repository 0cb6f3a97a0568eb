//! The order of systems within each place: as they were added, but for roots that ask for another.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use crate::model::{Error, PlaceId};
use crate::sim::Declared;

/// A root's wish to run before, or after, the root or the system called `other`.
pub(crate) struct Ordering {
    pub root: Arc<str>,
    pub other: Arc<str>,
    pub is_before: bool,
}

/// The positions of the systems that each name covers: a system's own name, and its root's.
pub(in crate::sim) struct Names<'a>(BTreeMap<&'a str, Vec<usize>>);

impl<'a> Names<'a> {
    pub fn new(roots: &'a [Arc<str>], systems: &'a [(PlaceId, Declared)]) -> Self {
        let mut names: BTreeMap<_, _> = roots.iter().map(|root| (&**root, Vec::new())).collect();
        for (position, (_, system)) in systems.iter().enumerate() {
            for name in [system.info.name()].into_iter().chain(system.info.root()) {
                names.entry(name).or_default().push(position);
            }
        }
        Self(names)
    }

    pub fn find(&self, name: &str) -> Result<&[usize], Error> {
        let known = || self.0.keys().map(|known| known.to_string()).collect();
        let unknown = || Error::UnknownName { kind: "system or root", name: name.into(), known: known() };
        self.0.get(name).map(Vec::as_slice).ok_or_else(unknown)
    }
}

/// Takes systems in the order added, and returns them in the order of a frame.
pub(in crate::sim) fn sort(
    mut systems: Vec<(PlaceId, Declared)>,
    roots: &[Arc<str>],
    orderings: &[Ordering],
) -> Result<Vec<(PlaceId, Declared)>, Error> {
    // Publishers come last in After, whatever is asked.
    let place = |(place, system): &(PlaceId, Declared)| (*place, system.is_publisher);
    systems.sort_by_key(place);
    if orderings.is_empty() {
        return Ok(systems);
    }

    let names = Names::new(roots, &systems);
    let listed: Vec<_> = names.0.keys().copied().collect();
    let mut wishes = Graph::new(listed.len());
    let mut graph = Graph::new(systems.len());
    for Ordering { root, other, is_before } in orderings {
        let own = names.find(root)?;
        let others = names.find(other)?;
        let index = |name: &str| listed.partition_point(|known| *known < name);
        wishes.add(index(root), index(other), *is_before);
        for (own, other) in own.iter().flat_map(|own| others.iter().map(move |other| (*own, *other))) {
            if place(&systems[own]) == place(&systems[other]) {
                graph.add(own, other, *is_before);
            }
        }
    }
    // A root's own systems keep their order.
    for (position, pair) in systems.windows(2).enumerate() {
        let [first, second] = [&pair[0], &pair[1]].map(|system| (place(system), system.1.info.root()));
        if first == second && first.1.is_some() {
            graph.add(position + 1, position, false);
        }
    }

    let cycle = |names: Vec<&str>| Error::OrderCycle { names: names.into_iter().map(String::from).collect() };
    wishes.sort().map_err(|nodes| cycle(nodes.into_iter().map(|node| listed[node]).collect()))?;
    let order = graph.sort().map_err(|nodes| cycle(nodes.iter().map(|node| systems[*node].1.info.name()).collect()))?;
    let mut systems: Vec<_> = systems.into_iter().map(Some).collect();
    Ok(order.into_iter().filter_map(|position| systems[position].take()).collect())
}

struct Graph {
    /// For each node, those that must come after it.
    later: Vec<Vec<usize>>,
    /// For each node, those that have asked to come before it.
    hurried: Vec<Vec<usize>>,
}

impl Graph {
    fn new(nodes: usize) -> Self {
        Self { later: vec![Vec::new(); nodes], hurried: vec![Vec::new(); nodes] }
    }

    fn add(&mut self, asker: usize, other: usize, is_before: bool) {
        if is_before {
            self.later[asker].push(other);
            self.hurried[other].push(asker);
        } else {
            self.later[other].push(asker);
        }
    }

    /// The nodes in an order in which only those that asked have moved, and no further than they must; or a cycle.
    fn sort(&self) -> Result<Vec<usize>, Vec<usize>> {
        let ranks = self.ranks();
        let mut waits_for = vec![0; self.later.len()];
        for node in self.later.iter().flatten() {
            waits_for[*node] += 1;
        }
        let free = (0..ranks.len()).filter(|node| waits_for[*node] == 0);
        let (mut ready, mut order): (BinaryHeap<_>, _) =
            (free.map(|node| Reverse((ranks[node], node))).collect(), vec![]);
        while let Some(Reverse((_, node))) = ready.pop() {
            order.push(node);
            for &next in &self.later[node] {
                waits_for[next] -= 1;
                ready.extend((waits_for[next] == 0).then_some(Reverse((ranks[next], next))));
            }
        }
        if order.len() == ranks.len() { Ok(order) } else { Err(self.cycle(&waits_for)) }
    }

    /// A node's own place, or the earliest of those that it has asked to come before.
    fn ranks(&self) -> Vec<usize> {
        let mut ranks = vec![None; self.later.len()];
        for first in 0..ranks.len() {
            let mut to_visit = vec![first];
            while let Some(node) = to_visit.pop() {
                if ranks[node].is_none() {
                    ranks[node] = Some(first);
                    to_visit.extend(&self.hurried[node]);
                }
            }
        }
        ranks.into_iter().flatten().collect()
    }

    /// Each node that is still waiting waits for another such, so walking back from any one ends in a cycle.
    fn cycle(&self, waits_for: &[usize]) -> Vec<usize> {
        let mut earlier = vec![0; waits_for.len()];
        let stuck = (0..waits_for.len()).filter(|node| waits_for[*node] > 0);
        for node in stuck.clone() {
            for next in &self.later[node] {
                earlier[*next] = node;
            }
        }
        let mut inside = stuck.min().unwrap_or(0);
        for _ in 0..earlier.len() {
            inside = earlier[inside];
        }
        let back = std::iter::successors(Some(inside), |node| Some(earlier[*node]).filter(|node| *node != inside));
        let mut cycle: Vec<_> = back.collect();
        cycle.reverse();
        let first = (0..cycle.len()).min_by_key(|index| cycle[*index]).unwrap_or(0);
        cycle.rotate_left(first);
        cycle
    }
}
