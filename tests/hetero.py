"""A plain PyG network, trained through `to_hetero`."""

import torch
from torch_geometric.nn import Linear, SAGEConv, to_hetero


class Network(torch.nn.Module):
    def __init__(self, classes, layer=SAGEConv):
        super().__init__()
        self.first, self.second = layer((-1, -1), 16), layer((-1, -1), 16)
        self.head = Linear(16, classes)

    def forward(self, x, edge_index):
        return self.head(self.second(self.first(x, edge_index).relu(), edge_index).relu())


def accuracy_after_training(data, node_type, epochs=40):
    torch.manual_seed(0)
    nodes, inputs = data[node_type], (data.x_dict, data.edge_index_dict)
    model = to_hetero(Network(len(nodes.classes)), data.metadata())
    model(*inputs)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(epochs):
        optimizer.zero_grad()
        logits = model(*inputs)[node_type]
        train = nodes.train_mask
        torch.nn.functional.cross_entropy(logits[train], nodes.y[train]).backward()
        optimizer.step()
    return (logits.argmax(1) == nodes.y)[nodes.test_mask].float().mean().item()
