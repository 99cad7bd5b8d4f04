"""Plain `nn.Module`s and their pretrained weights."""
