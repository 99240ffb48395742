//! The floor plan, which every end knows. A tile is one metre wide.

use bevy::prelude::*;

/// `#` is a wall, `$` gold, `G` a guard's post and `T` where thieves start.
const PLAN: [&str; 19] = [
    "################################",
    "#.......#..........#...........#",
    "#..$....#....$.....#.....$.....#",
    "#.......#..........#...........#",
    "#............G.................#",
    "#.......#..........#......G....#",
    "####.####..##..##..#...........#",
    "#.......#..##..##..#####..######",
    "#..G....#......................#",
    "#...............T..............#",
    "#.......#..............##......#",
    "#..$....#..##..##......##...$..#",
    "####.####..##..##..............#",
    "#.......#..........#####..######",
    "#.......#....G.....#...........#",
    "#..............................#",
    "#..$....#.......$..#..G....$...#",
    "#.......#..........#...........#",
    "################################",
];

pub const SIZE: Vec2 = Vec2::new(PLAN[0].len() as f32, PLAN.len() as f32);
pub const SIGHT: f32 = 12.0;

/// The centres of the tiles that have one of these marks.
pub fn tiles(marks: &str) -> impl Iterator<Item = Vec2> {
    let rows = PLAN.iter().rev().enumerate();
    rows.flat_map(move |(y, row)| {
        row.match_indices(move |mark| marks.contains(mark))
            .map(move |(x, _)| Vec2::new(x as f32, y as f32) + 0.5)
    })
}

pub fn is_wall(point: Vec2) -> bool {
    PLAN.iter()
        .rev()
        .nth(point.y as usize)
        .and_then(|row| row.as_bytes().get(point.x as usize))
        .is_none_or(|&mark| mark == b'#')
}

/// Takes a step, sliding along walls.
pub fn walk(from: Vec2, step: Vec2) -> Vec2 {
    let is_free = |point: Vec2| {
        [[-0.3, -0.3], [-0.3, 0.3], [0.3, -0.3], [0.3, 0.3]]
            .iter()
            .all(|&corner| !is_wall(point + Vec2::from(corner)))
    };
    [step, step.with_y(0.0), step.with_x(0.0)]
        .map(|step| from + step)
        .into_iter()
        .find(|&to| is_free(to))
        .unwrap_or(from)
}
