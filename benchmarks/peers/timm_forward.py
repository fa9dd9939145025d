"""Process CPU time per image of CLIP's ResNet-50 in timm, without its attention pool, on one thread.

python timm_forward.py SIZE...

It runs in float32 and channels-last, with batch norm folded, at the fastest of three batch sizes.
"""

import sys
import time

import timm
import torch

torch.set_num_threads(1)
network = timm.create_model("resnet50_clip_gap.openai", pretrained=False, num_classes=0).eval()
for module in list(network.modules()):
    if isinstance(module, timm.layers.ConvNormAct):
        module.conv, module.bn = torch.nn.utils.fuse_conv_bn_eval(module.conv, module.bn), module.bn.act
network = network.to(memory_format=torch.channels_last)
with torch.inference_mode():
    for size in map(int, sys.argv[1:]):
        durations = []
        for batch_size in (1, 4, 16):
            images = torch.randn(batch_size, 3, size, size).contiguous(memory_format=torch.channels_last)
            for _ in range(3):
                start = time.process_time()
                network(images)
                durations.append((time.process_time() - start) / batch_size)
        print(f"timm float32, {size} pixels: {1000 * min(durations):.1f} ms", flush=True)
