"""A method with its parameters chosen: one curve in a report."""

from dataclasses import dataclass, fields, replace
from typing import Any

from projbench.errors import InputError, unknown_name
from projbench.methods.base import Context, Method
from projbench.methods.custom import Custom
from projbench.methods.registry import METHOD_NAMES, adapter_class
from projbench.methods.settings import check_settings
from projbench.methods.spec import format_spec, parse_spec
from projbench.plugins import registered

_OPTIONS = {
    "mode": ("trained", "direct"),
    "device": ("auto", "cpu", "cuda"),
    "supervised": (True, False),
    "name": None,
}


@dataclass(frozen=True)
class Variant:
    target: str  # a registered name, or a class's address
    requested: dict[str, Any]  # the parameters and options as given
    method: Method
    name: str
    label: str
    mode: str = "direct"
    devices: tuple[str, ...] = ("cpu",)  # those it can use
    supervised: bool = False

    @classmethod
    def of(cls, spec: str, extra: dict[str, Any] | None = None) -> "Variant":
        """Checks names and values, importing nothing; call ``inspected`` before running it."""
        target, requested = parse_spec(spec)
        requested |= extra or {}
        params = {key: value for key, value in requested.items() if key not in _OPTIONS}
        if ":" in target:
            custom = Custom.locate(target, params)
            return cls._assemble(target, requested, custom, custom.class_name, {})
        if target not in METHOD_NAMES and target in registered("methods"):
            entry = registered("methods")[target]
            custom = Custom.locate(f"{entry.module}:{entry.attr}", params)
            return cls._assemble(target, requested, custom, target, {})
        adapter = adapter_class(target)
        known = [field.name for field in fields(adapter)]
        for key in params:
            if key not in known:
                raise unknown_name(f"{target} parameter", key, [*known, *_OPTIONS])
        method = adapter(**params)
        try:
            check_settings(method)
            method.check()
        except InputError as error:
            raise InputError(f"{target}: {error}") from None
        variant = cls._assemble(target, requested, method, target, {"mode": method.modes[0]})
        if variant.mode not in method.modes:
            raise InputError(f"{target} has no {variant.mode} mode, only {method.modes[0]}.")
        if requested.get("supervised", method.supervised()) != method.supervised():
            raise InputError(
                f"{target} cannot be told whether it is supervised; its parameters say."
            )
        return replace(variant, devices=method.devices, supervised=method.supervised())

    @classmethod
    def teacher(cls, spec: str) -> "Variant":
        variant = cls.of(spec).inspected(default_mode="direct")
        if variant.supervised:
            raise InputError(f"The teacher {spec!r} is supervised, and NNP has no labels for it.")
        return variant

    def inspected(self, default_mode: str | None = None) -> "Variant":
        """With a user's class imported, and its attributes and methods taken into account."""
        found = self.method.inspect() if isinstance(self.method, Custom) else None
        if found is None:
            return self
        declared = {key: getattr(found, key, None) for key in _OPTIONS}
        declared = {key: value for key, value in declared.items() if isinstance(value, str | bool)}
        mode = self.requested.get("mode") or declared.get("mode") or default_mode
        if mode is None and hasattr(found, "transform") and hasattr(found, "fit_transform"):
            raise InputError(
                f"{self.target} has both transform and fit_transform. Say which is meant: "
                f"'{self.target}[mode=trained]' or '{self.target}[mode=direct]'."
            )
        declared["mode"] = mode or ("trained" if hasattr(found, "transform") else "direct")
        variant = self._assemble(self.target, self.requested, self.method, self.name, declared)
        for needed in ["fit", "transform"] if variant.mode == "trained" else ["fit_transform"]:
            if not hasattr(found, needed):
                raise InputError(f"{self.target} needs a {needed} method for {variant.mode} mode.")
        device = (declared | self.requested).get("device")
        either = device == "auto" or (
            device is None and "device" in self.method.settings(Context(1, 1))
        )
        return replace(variant, devices=("cpu", "cuda") if either else (device or "cpu",))

    @classmethod
    def _assemble(
        cls,
        target: str,
        requested: dict[str, Any],
        method: Method,
        name: str,
        defaults: dict[str, Any],
    ) -> "Variant":
        options = defaults | {key: requested[key] for key in _OPTIONS if key in requested}
        for key, value in options.items():
            if (valid := _OPTIONS[key]) and value not in valid:
                raise unknown_name(key, value, map(str, valid))
        name = str(options.get("name", name))
        if not name.strip() or (name in METHOD_NAMES and name != target):
            raise InputError(f"{target} cannot be named {name!r}: give it a name of its own.")
        label = name if "name" in requested else format_spec(name, requested)
        mode, supervised = options.get("mode", "direct"), bool(options.get("supervised"))
        return cls(target, requested, method, name, label, mode, supervised=supervised)

    @property
    def hidden_class(self) -> str | None:
        """A user's class, if it goes by another name."""
        found = getattr(self.method, "class_name", None)
        return None if found == self.name else found

    @property
    def spec(self) -> str:
        return format_spec(self.target, {k: v for k, v in self.requested.items() if k != "name"})

    def device_under(self, setting: str, gpus: bool) -> str:
        """The device it gets under the run's setting. One that it cannot have means a skip."""
        own = self.requested.get("device", "auto")
        if own != "auto":
            return own
        if len(self.devices) == 1:
            return self.devices[0]
        return setting if setting != "auto" else "cuda" if gpus else "cpu"

    def beside(self, context: Context) -> Context:
        """The context for a teacher, which can use a GPU only if its student holds one."""
        own = self.device_under(context.device, False)
        if self.requested.get("device") == "cuda" and context.device != "cuda":
            raise InputError(f"The teacher {self.label} needs NNP itself to have device=cuda.")
        return replace(context, device=own if context.device == "cuda" else "cpu")

    def skip_reason(self, context: Context) -> str | None:
        if context.device not in self.devices:
            return f"{self.name} runs only with device {self.devices[0]}"
        if self.supervised and context.classes is None:
            return f"{self.name} is supervised and the data has no labels: pass --label"
        if self.supervised and context.partly_labelled:
            return f"{self.name} is supervised and some rows have no label: label or remove them"
        return self.method.skip_reason(context)
