//! A view between two: the earlier one, with its numbers moved towards the later one's.

use std::f64::consts::{PI, TAU};

use super::matching::{Listed, sources};
use super::tape::{Item, Kind, Node, Tape};

pub(super) fn blend(earlier: &Tape, later: &Tape, fraction: f64) -> Tape {
    let mut blender = Blender { earlier, later, fraction, between: earlier.clone() };
    blender.blend(0, 0, false);
    blender.between
}

struct Blender<'a> {
    earlier: &'a Tape,
    later: &'a Tape,
    fraction: f64,
    between: Tape,
}

fn float(node: &Node) -> f64 {
    match node.kind {
        Kind::F32 => f32::from_bits(node.bits as u32).into(),
        Kind::F64 => f64::from_bits(node.bits),
        _ => node.bits.cast_signed() as f64 / f64::from(node.size),
    }
}

impl Blender<'_> {
    fn blend(&mut self, at: usize, later_at: usize, is_angle: bool) {
        if !self.earlier.is_alike(at, self.later, later_at) {
            return;
        }
        let node = self.earlier.nodes[at];
        match node.kind {
            Kind::F32 | Kind::F64 | Kind::Quantized => {
                let from = float(&node);
                let mut way = float(&self.later.nodes[later_at]) - from;
                if is_angle {
                    way = (way + PI).rem_euclid(TAU) - PI;
                }
                if way.is_finite() && way != 0.0 {
                    let value = from + way * self.fraction;
                    self.between.nodes[at] = match node.kind {
                        Kind::F32 => Node { bits: (value as f32).to_bits().into(), ..node },
                        _ => Node { kind: Kind::F64, bits: value.to_bits(), size: 0, ..node },
                    };
                }
            }
            Kind::Some | Kind::Variant => self.blend(at + 1, later_at + 1, is_angle),
            Kind::Angle => self.blend(at + 1, later_at + 1, true),
            // The elements of a list have no identity: the third may be another than the third before.
            Kind::Tuple | Kind::Struct | Kind::Map => {
                let pairs = self.pairs(node.kind, at, later_at);
                let has_teleported = |(a, b): &(Item, Item)| {
                    self.earlier.nodes[a.value].kind == Kind::Teleports
                        && !self.earlier.is_same(a.value, self.later, b.value)
                };
                if !pairs.iter().any(has_teleported) {
                    for (a, b) in pairs {
                        self.blend(a.value, b.value, is_angle);
                    }
                }
            }
            _ => {}
        }
    }

    fn pairs(&self, kind: Kind, at: usize, later_at: usize) -> Vec<(Item, Item)> {
        if kind == Kind::Tuple {
            return self.earlier.items(at).zip(self.later.items(later_at)).collect();
        }
        let earlier = Listed::new(self.earlier, at);
        let later = Listed::new(self.later, later_at);
        let found = earlier.items.iter().zip(sources(kind, &later, &earlier));
        found.filter_map(|(item, source)| Some((*item, later.items[source?]))).collect()
    }
}
