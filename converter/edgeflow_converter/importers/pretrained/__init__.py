"""Models of transformers, sentence-transformers and timm, as the Hugging Face Hub holds them.

`repository` tells what a folder holds, and `tasks` picks the reader for it. A reader gets the model
and its processor from `loading`, has `network` export the model, and describes the processor as
steps. PyTorch and the models' own packages are imported only once a reader runs.
"""
