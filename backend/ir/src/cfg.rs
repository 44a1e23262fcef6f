//! Analyses of the control-flow graph: predecessors, depth-first orders, dominators and cycles.

use crate::*;

const UNREACHED: u32 = u32::MAX;

/// One entry per edge, in rising order. Blocks that a pass has emptied have no edges.
pub fn predecessors(function: &Function) -> BlockLists {
    let sources = function.block_ids().filter(|&block| !function[block].is_empty());
    let mut edges = Vec::with_capacity(2 * function.blocks.len());
    sources.for_each(|from| function.successors(from).for_each(|to| edges.push((to, from))));
    BlockLists::new(function.blocks.len(), edges.iter().copied())
}

/// A depth-first search from the entry.
pub struct Search {
    /// The reachable blocks in reverse post-order.
    pub order: Vec<Block>,
    /// By block: its place in `order`.
    rank: Vec<u32>,
    /// The reachable blocks in preorder, each with its parent's place in this list.
    preorder: Vec<(Block, u32)>,
}

impl Search {
    /// Orders a branch's true side before its false side.
    pub fn new(function: &Function) -> Search {
        Search::preferring(function, |_| false)
    }

    /// Orders the false side first for the blocks that `false_first` accepts.
    pub fn preferring(function: &Function, false_first: impl Fn(Block) -> bool) -> Search {
        enum Step {
            Enter(Block, u32),
            Leave(Block),
        }
        let count = function.blocks.len();
        let (mut order, mut preorder) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut rank = vec![UNREACHED; count];
        let mut stack = Vec::with_capacity(2 * count);
        stack.push(Step::Enter(Block::ENTRY, 0));
        while let Some(step) = stack.pop() {
            match step {
                Step::Enter(block, parent) if rank[block.index()] == UNREACHED => {
                    let number = preorder.len() as u32;
                    rank[block.index()] = number;
                    preorder.push((block, parent));
                    stack.push(Step::Leave(block));
                    // What is entered last comes first in reverse post-order.
                    let steps =
                        function.successors(block).map(|successor| Step::Enter(successor, number));
                    if false_first(block) { stack.extend(steps.rev()) } else { stack.extend(steps) }
                }
                Step::Enter(..) => {}
                Step::Leave(block) => order.push(block),
            }
        }
        order.reverse();
        for (position, block) in order.iter().enumerate() {
            rank[block.index()] = position as u32;
        }
        Search { order, rank, preorder }
    }

    pub fn reaches(&self, block: Block) -> bool {
        self.rank[block.index()] != UNREACHED
    }

    pub fn rank(&self, block: Block) -> usize {
        self.rank[block.index()] as usize
    }

    /// Whether an edge between reachable blocks closes a cycle.
    pub fn is_backward(&self, from: Block, to: Block) -> bool {
        self.rank(to) <= self.rank(from)
    }
}

/// A tree of the reachable blocks, in which a block comes after its parent in reverse post-order.
pub struct Tree {
    /// By block. The entry is its own parent.
    pub parent: Vec<Block>,
    /// By block: its place in preorder, with children in reverse post-order.
    number: Vec<u32>,
    /// By block: the number of blocks in its subtree.
    size: Vec<u32>,
}

impl Tree {
    pub fn new(search: &Search, parent: Vec<Block>) -> Tree {
        let mut size = vec![0; parent.len()];
        for &block in search.order.iter().rev() {
            size[block.index()] += 1;
            if block != Block::ENTRY {
                size[parent[block.index()].index()] += size[block.index()];
            }
        }
        let mut number = vec![0; parent.len()];
        let mut next_child = vec![1; parent.len()];
        for &block in &search.order[1..] {
            let next = &mut next_child[parent[block.index()].index()];
            number[block.index()] = *next;
            *next += size[block.index()];
            next_child[block.index()] = number[block.index()] + 1;
        }
        Tree { parent, number, size }
    }

    /// The dominator tree, by the simple form of Lengauer and Tarjan's algorithm.
    pub fn dominators(search: &Search, predecessors: &BlockLists) -> Tree {
        let count = search.preorder.len();
        let mut number = vec![0; search.rank.len()];
        for (position, (block, _)) in search.preorder.iter().enumerate() {
            number[block.index()] = position;
        }
        let mut forest = Forest {
            ancestor: search.preorder.iter().map(|&(_, parent)| parent as usize).collect(),
            best: (0..count).collect(),
            semi: (0..count).collect(),
            path: Vec::new(),
        };
        let mut dominator = vec![0; count];
        // Linked lists of the nodes that wait for their semidominator. The root never waits, so 0 ends a list.
        let (mut first_waiting, mut next_waiting) = (vec![0; count], vec![0; count]);
        for node in (0..count).rev() {
            let mut waiting = first_waiting[node];
            while waiting != 0 {
                let best = forest.best_above(waiting, node);
                dominator[waiting] = if forest.semi[best] < node { best } else { node };
                waiting = next_waiting[waiting];
            }
            for &from in
                predecessors[search.preorder[node].0].iter().filter(|&&from| search.reaches(from))
            {
                let best = forest.best_above(number[from.index()], node);
                forest.semi[node] = forest.semi[node].min(forest.semi[best]);
            }
            next_waiting[node] = std::mem::replace(&mut first_waiting[forest.semi[node]], node);
        }
        let mut parent = vec![Block::ENTRY; search.rank.len()];
        for node in 1..count {
            if dominator[node] != forest.semi[node] {
                dominator[node] = dominator[dominator[node]];
            }
            parent[search.preorder[node].0.index()] = search.preorder[dominator[node]].0;
        }
        Tree::new(search, parent)
    }

    /// Whether the reachable `block` is `root` or under it.
    #[inline]
    pub fn contains(&self, root: Block, block: Block) -> bool {
        self.number[block.index()].wrapping_sub(self.number[root.index()]) < self.size[root.index()]
    }

    pub fn preorder(&self) -> Vec<Block> {
        let mut order = vec![Block::ENTRY; self.size[0] as usize];
        for (index, &number) in self.number.iter().enumerate().filter(|&(_, &number)| number != 0) {
            order[number as usize] = Block::new(index);
        }
        order
    }
}

/// The part of the search tree that has been processed, with compressed paths. Nodes are preorder numbers.
struct Forest {
    ancestor: Vec<usize>,
    best: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node of least semidominator among `node` and those of its ancestors that are after `current`.
    fn best_above(&mut self, node: usize, current: usize) -> usize {
        let mut top = node;
        while self.ancestor[top] > current {
            self.path.push(top);
            top = self.ancestor[top];
        }
        while let Some(below) = self.path.pop() {
            if self.semi[self.best[top]] < self.semi[self.best[below]] {
                self.best[below] = self.best[top];
            }
            self.ancestor[below] = self.ancestor[top];
            top = below;
        }
        self.best[node]
    }
}

/// The strongly connected components of any graph.
pub struct Cycles {
    /// By node: a number that it shares with the nodes that it is on a cycle with.
    pub component: Vec<usize>,
    /// By node: whether it can reach itself.
    pub is_cyclic: Vec<bool>,
    /// Every node. Outside a cycle, a node comes after those that it reaches.
    pub bottom_up: Vec<usize>,
}

impl Cycles {
    /// Tarjan's algorithm. `successor` gives the targets of a node's edges, one by one.
    pub fn find(nodes: usize, successor: impl Fn(usize, usize) -> Option<usize>) -> Cycles {
        const UNSEEN: usize = 0;
        const FINISHED: usize = usize::MAX;
        let mut found = Cycles {
            component: vec![0; nodes],
            is_cyclic: vec![false; nodes],
            bottom_up: Vec::new(),
        };
        // By node: the lowest height of `open` that it is known to reach.
        let mut lowest = vec![UNSEEN; nodes];
        let (mut open, mut path) = (Vec::new(), Vec::new());
        for root in 0..nodes {
            let mut entering = Some(root).filter(|&root| lowest[root] == UNSEEN);
            loop {
                if let Some(node) = entering.take() {
                    open.push(node);
                    lowest[node] = open.len();
                    path.push((node, open.len(), 0));
                }
                let Some(&mut (node, height, ref mut next)) = path.last_mut() else { break };
                match successor(node, *next) {
                    Some(target) if lowest[target] == UNSEEN => entering = Some(target),
                    Some(target) => {
                        found.is_cyclic[node] |= lowest[target] != FINISHED;
                        lowest[node] = lowest[node].min(lowest[target]);
                        *next += 1;
                    }
                    None => {
                        path.pop();
                        if lowest[node] == height {
                            for member in open.drain(height - 1..) {
                                (lowest[member], found.component[member]) = (FINISHED, node);
                                found.bottom_up.push(member);
                            }
                        }
                    }
                }
            }
        }
        found
    }
}
