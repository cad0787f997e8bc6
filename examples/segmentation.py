"""Segment noisy pictures of discs and squares, and report mIoU, Dice per image and HD95."""

import torch

import gpumetrics

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIZE, VOID = 32, 255


def pictures(count):
    """Images, and masks of background (0), a disc (1) and a square (2) inside a void border."""
    grid = torch.stack(torch.meshgrid(torch.arange(SIZE), torch.arange(SIZE), indexing="ij"))
    to_disc, to_square = grid - SIZE * torch.rand(2, count, 2, 1, 1)
    radius = 2 + 8 * torch.rand(count, 1, 1)
    masks = torch.zeros(count, SIZE, SIZE, dtype=torch.int64)
    masks[to_disc.norm(dim=1) < radius] = 1
    masks[to_square.abs().amax(dim=1) < radius] = 2
    images = torch.eye(3)[masks].movedim(-1, 1) + torch.randn(count, 3, SIZE, SIZE)
    masks[:, [0, -1], :] = masks[:, :, [0, -1]] = VOID
    return images.to(DEVICE), masks.to(DEVICE)


def trained_model(steps):
    model = torch.nn.Conv2d(3, 3, 5, padding=2).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(steps):
        images, masks = pictures(8)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), masks, ignore_index=VOID).backward()
        optimizer.step()
    return model


def main(on_batch=lambda masks, logits: None, steps=100):
    torch.manual_seed(0)
    model = trained_model(steps)
    # mIoU pools all pixels, so large objects dominate it. Dice per image gives each image one vote.
    # HD95 is how far off the boundaries are, in pixels. A single stray pixel can raise it.
    metrics = gpumetrics.Accumulator(
        ["miou", gpumetrics.per_image("dice_macro"), "hd95", "n_samples"],
        predictions="logits",
        ignore_index=VOID,
    )
    with torch.no_grad():
        for _ in range(4):
            images, masks = pictures(8)
            logits = model(images)
            metrics.update(masks, logits)
            on_batch(masks, logits)
    return metrics.compute()


if __name__ == "__main__":
    print(main())
