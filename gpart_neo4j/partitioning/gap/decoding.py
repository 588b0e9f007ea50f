"""From logits to a hard assignment that respects the parts' capacity."""

import torch
from torch import Tensor

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph
from gpart_neo4j.partitioning.multilevel.segments import admit

_ROUNDS = 16


def best_cut(graph: SoftGraph, logits: Tensor) -> Indices:
    """Decode each head, and keep the one that cuts least."""
    return min((decode(graph, head) for head in logits), key=graph.problem.cut)


def decode(graph: SoftGraph, logits: Tensor) -> Indices:
    """Give each node the likeliest part that has capacity for it, from (parts, nodes) logits.

    A part that too many choose keeps the nodes that would lose most by their second choice, and the
    others choose again. Very uneven node weights can leave a part over capacity.
    """
    problem, device = graph.problem, graph.device
    score = (logits * graph.degree).T
    weight = torch.tensor(problem.node_weight, dtype=torch.int64, device=device)
    free = torch.full((problem.num_parts,), problem.capacity, device=device)
    part = torch.empty(problem.num_nodes, dtype=torch.int64, device=device)
    waiting = torch.arange(problem.num_nodes, device=device)
    for _ in range(_ROUNDS):
        choice, admitted = _choose_parts(score[waiting], weight[waiting], free)
        part[waiting] = choice
        free.index_add_(0, choice, weight[waiting] * admitted, alpha=-1)
        waiting = waiting[~admitted]
        if len(waiting) == 0:
            break
    else:
        # Nodes that all rank the parts alike would need a round for each part.
        slot = torch.searchsorted(free.cumsum(0), weight[waiting].cumsum(0))
        part[waiting] = slot.clamp(max=problem.num_parts - 1)
    decoded: Indices = part.int().cpu().numpy()
    return decoded


def _choose_parts(score: Tensor, weight: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
    """Each node's choice among the parts with capacity for it, and whether that part admits it."""
    score = score.masked_fill(weight[:, None] > free, torch.finfo(score.dtype).min)
    first, choice = score.max(dim=1)
    second = score.scatter_(1, choice[:, None], -torch.inf).amax(dim=1)
    return choice, admit(choice, (second - first) / weight, weight, free)
