"""Every kind of model, by name."""

from dpfair.discovery import import_submodules
from dpfair.models import kinds
from dpfair.models.base import ModelKind
from dpfair.models.improved_network import ImprovedNetworkKind
from dpfair.settings.presets import IMPROVED
from dpfair.settings.training import Setting

MODEL_KINDS: dict[str, ModelKind] = {module.KIND.model_type.kind: module.KIND for module in import_submodules(kinds)}
_IMPROVED_NETWORK = ImprovedNetworkKind()


def kind_of(setting: Setting) -> ModelKind:
    """Return the kind of a setting's model."""
    return _IMPROVED_NETWORK if setting.preset == IMPROVED else MODEL_KINDS[setting.model.kind]
