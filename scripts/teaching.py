"""A large detector with AD-FCN's outputs, and the losses by which AD-FCN learns from it."""

from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, binary_cross_entropy_with_logits, mse_loss

from skysift.models.cells import GEOMETRY_CHANNELS, SIDE_IN_STRIDES
from skysift.networks.adfcn import ADFCN
from skysift.networks.layers import ConvNorm, head, merge
from skysift.networks.unet import BOTTOM, TOP
from skysift.training.losses import beside, flattened

BACKBONE = "convnext_tiny.fb_in22k"
_WIDTHS = (160, 256, 768)  # Of the features that are imitated, at strides 8, 16 and 32.
_LEAST_TAUGHT = 0.2  # A cell's box is taught from this score.


class Teacher(nn.Module):
    """ConvNeXt-T (Liu et al., 2022) under a wide U-Net that also sees stride 4."""

    def __init__(self, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            BACKBONE, pretrained=pretrained, features_only=True, drop_path_rate=0.2
        )
        finest, fine, middle, coarse = self.backbone.feature_info.channels()
        bottom, top, _ = _WIDTHS
        self.norms = nn.ModuleList(nn.BatchNorm2d(n) for n in (finest, fine, middle, coarse))
        self.from_coarse = nn.Sequential(ConvNorm(coarse, top), ConvNorm(top, top, 3, linear=True))
        self.from_middle = ConvNorm(middle, top, linear=True)
        self.top = nn.Sequential(nn.ReLU(), ConvNorm(top, top, 3), ConvNorm(top, top, 3))
        self.from_top = ConvNorm(top, bottom, linear=True)
        self.from_fine = ConvNorm(fine, bottom, linear=True)
        self.from_finest = ConvNorm(finest, bottom, 3, 2, linear=True)
        self.bottom = nn.Sequential(
            nn.ReLU(), ConvNorm(bottom, bottom, 3), ConvNorm(bottom, bottom, 3)
        )
        outputs, rare = GEOMETRY_CHANNELS + classes, slice(GEOMETRY_CHANNELS, None)
        self.bottom_head, self.top_head = head(bottom, outputs, rare), head(top, outputs, rare)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """AD-FCN's two outputs, then the features to imitate."""
        stages = self.backbone((pixels.permute(0, 3, 1, 2) - 115.0) / 57.5)
        finest, fine, middle, coarse = (n(x) for n, x in zip(self.norms, stages, strict=True))
        top = self.top(merge(self.from_middle(middle), self.from_coarse(coarse)))
        skip = self.from_fine(fine) + self.from_finest(finest)
        bottom = self.bottom(merge(skip, self.from_top(top)))
        return self.bottom_head(bottom), self.top_head(top), bottom, top, coarse


class Pupil(nn.Module):
    """A detector that also guesses at a teacher's features, and runs that teacher beside itself."""

    def __init__(self, detector: ADFCN, teacher: Teacher) -> None:
        super().__init__()
        self.detector = detector
        self.guesses = nn.ModuleList(
            nn.Conv2d(ours, theirs, 1)
            for ours, theirs in zip((BOTTOM, TOP, TOP), _WIDTHS, strict=True)
        )
        for weight in self.guesses.parameters():
            nn.init.zeros_(weight)
        self._ask = teacher.eval().forward  # Not a submodule: it is neither trained nor saved.
        self._stream = torch.cuda.Stream() if next(teacher.parameters()).is_cuda else None
        self._answers: Sequence[Tensor] = ()

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        bottom, top, _ = features = self.detector.features(pixels)
        outputs = self.detector.bottom_head(bottom), self.detector.top_head(top)
        guesses = [guess(x) for guess, x in zip(self.guesses, features, strict=True)]
        # On a stream of its own, the teacher works while the processor assigns the labels.
        if self._stream:
            self._stream.wait_stream(torch.cuda.current_stream())
            pixels.record_stream(self._stream)
        with torch.no_grad(), torch.cuda.stream(self._stream):
            answers = self._ask(pixels)
            features = [batch_norm(x, None, None, training=True, eps=1e-3) for x in answers[2:]]
            self._answers = *answers[:2], *(x.to(guesses[0].dtype) for x in features)
        return *outputs, *guesses

    def imitation_loss(self, outputs: Sequence[Tensor], class_weights: Tensor) -> Tensor:
        """How far the last `forward`'s scores, boxes and features are from the teacher's."""
        if self._stream:
            torch.cuda.current_stream().wait_stream(self._stream)
        ours, theirs = flattened(outputs[:2])[0], flattened(self._answers[:2])[0]
        logits, their_logits = ours[:, GEOMETRY_CHANNELS:], theirs[:, GEOMETRY_CHANNELS:]
        scores, weights = their_logits.sigmoid(), beside(ours, class_weights)
        divergence = binary_cross_entropy_with_logits(logits, scores, reduction="none")
        divergence -= binary_cross_entropy_with_logits(their_logits, scores, reduction="none")
        class_loss = (divergence * torch.maximum(logits.detach().sigmoid(), scores)).sum(0)

        best, labels = scores.max(dim=1)
        taught = (best > _LEAST_TAUGHT).nonzero()[:, 0]
        best, labels = best[taught].square(), labels[taught]
        masses = torch.zeros_like(weights).index_add_(0, labels, best)
        # A few piers must count for something beside a thousand cars.
        shares = best * (masses[labels] + 20).rsqrt()
        box_loss = _distance(ours[taught], theirs[taught]) @ shares / shares.sum().clamp(min=1)

        feature_loss = sum(map(mse_loss, outputs[2:], self._answers[2:], strict=True)).float()
        total = (masses @ weights).clamp(min=50 * len(outputs[0]))
        return 3 * class_loss @ weights / total + 1.5 * box_loss + 1.5 * feature_loss


def _distance(ours: Tensor, theirs: Tensor) -> Tensor:
    """Between two cells' boxes. Its first two terms are about twice the IoU that is lost."""
    away = ours[:, :GEOMETRY_CHANNELS] - theirs[:, :GEOMETRY_CHANNELS]
    side = theirs[:, 2:4].mean(1).exp() * SIDE_IN_STRIDES
    turns = (away[:, 4:].reshape(-1, 3, 2).square().sum(2) + 0.01).sqrt() - 0.1
    shift = 2 * away[:, :2].abs().sum(1) / side.clamp(min=1)
    return shift + away[:, 2:4].abs().sum(1) + 0.3 * turns.sum(1)
