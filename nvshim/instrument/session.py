"""Runs the user's passes and commands on one unit, or on one device link."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from nvshim.analysis import selection
from nvshim.config import cache, digests
from nvshim.config.setting_table import user_cache
from nvshim.config.settings import Settings, UserPass
from nvshim.config.unit import CodeOptions
from nvshim.instrument import PACKAGE, buffers, command, host, inputs, loading, origins
from nvshim.instrument.api.module import run_pass
from nvshim.instrument.api.workspace import Context, Workspace
from nvshim.instrument.hooks import SYSTEM_CALLS, Hooks
from nvshim.ir import calls, llvm
from nvshim.ir.model import Module
from nvshim.pipeline import optimize
from nvshim.support import reads
from nvshim.support.errors import NvshimError, report
from nvshim.toolkit.toolchain import Toolchain


@dataclass(frozen=True)
class _Step:
    name: str
    point: str
    run: Callable[[str], str]


class Session:
    def __init__(
        self,
        settings: Settings,
        toolchain: Toolchain,
        options: CodeOptions,
        module_id: str,
        scratch: Path,
        link_time: bool = False,
        lifted: bool = False,
    ) -> None:
        self._settings = settings
        self._toolchain = toolchain
        self._scratch = scratch
        self._link_time = link_time
        hooks = Hooks(settings.link_ir, self._compile_hooks, self._from_libdevice)
        system = (toolchain.include,)
        self._context = Context(options, module_id, hooks, settings.kernel, system, lifted)
        self._known: set[str] | None = None  # the functions that were there before any pass

    def run(self, point: str, ir: str) -> Iterator[tuple[str, str]]:
        """The name and the verified result of each pass at this point, then of linking hooks."""
        steps = [step for step in self._steps if step.point == point]
        if point in ("link", "final") and not steps:
            return
        self._context.hooks.load()  # now, so that no pass is blamed for a bad file
        if self._known is None or point == "final":
            self._known = set(Module.parse(ir).functions)
        if steps and self._settings.kernel is not None:
            module = Module.parse(ir)
            calls.separate_kernels(module, selection.kernels(module, self._settings.kernel))
            ir = str(module)
        for step in steps:
            with loading.blaming(step.name):
                llvm.verify(ir := step.run(ir))
            yield step.name, ir
        if point == "optimized" and not self._link_time:
            for name in (step.name for step in self._steps if step.point == "link"):
                report("warning", f"pass {name} runs at a device link, which needs -dlto")
        if point != "frontend" and (finished := self._finish(Module.parse(ir))):
            yield "hooks", finished

    def has_passes(self, point: str) -> bool:
        return any(step.point == point for step in self._steps)

    @cached_property
    def _steps(self) -> list[_Step]:
        return [step for item in self._settings.passes for step in self._steps_of(item)]

    def _steps_of(self, given: UserPass) -> Iterator[_Step]:
        if given.kind == "pass":
            for found in loading.load(given.value):
                run = partial(run_pass, found.function, context=self._context, point=found.point)
                yield _Step(found.name, found.point, run)
        else:
            point, words = inputs.split_command(given.value)
            reads.record(*inputs.command_files(words))
            yield _Step(Path(words[0]).name, point, partial(self._run_command, words, point))

    def _run_command(self, words: list[str], point: str, ir: str) -> str:
        before = Workspace(ir, self._context, point)
        if self._settings.kernel and not selection.kernels(before.module, self._settings.kernel):
            return ir
        after = before.replaced_by(command.transform(words, ir, self._settings.kernel))
        if lost := [k.name for k in before.module.kernels if k.name not in after.module.functions]:
            raise NvshimError(f"its output lacks the kernel {lost[0]}, which the host launches")
        return after.finish()

    def _finish(self, module: Module) -> str | None:
        """Link and inline the hooks and list the buffers, if there is any of that to do."""
        options, hooks = self._context.options, self._context.hooks
        numbered = origins.erase(module)
        kinds = buffers.add_directory(module, self._context.module_id)
        if (files := self._context.host_files) or kinds:
            has_events = bool(kinds - {buffers.Kind.RESULT})
            tag = host.unit_tag(self._context.module_id)
            host.Needs(tag, bool(kinds), has_events, tuple(files)).save(self._scratch)
        self._check_calls(module)
        if not (hooks or kinds or numbered):
            return None
        return optimize.clean_up(str(hooks.link_into(module, options.relocatable)), options)

    def _check_calls(self, module: Module) -> None:
        hooks = self._context.hooks
        for name, function in module.functions.items():
            if not function.is_declaration or name in (self._known or ()):
                continue
            if name.startswith(SYSTEM_CALLS) or hooks.find(name):
                continue
            if hooks.mangled(name):
                raise NvshimError(f'the hook {name} must be declared extern "C" __device__')
            if not self._context.options.relocatable:
                raise NvshimError(
                    f"a pass calls {name}, but no link-ir file defines it as "
                    'an extern "C" __device__ function'
                )

    def _compile_hooks(self, path: Path) -> str:
        from nvshim.frontend import compiled_hooks
        from nvshim.frontend.hooks import compile_hooks

        options = replace(self._context.options, debug=False, line_info=False)
        build = partial(
            compile_hooks, path, options, self._settings, self._toolchain, self._scratch
        )
        if not path.is_relative_to(PACKAGE):
            return build()
        # nvshim's own hooks are the same for every unit, and take a second to compile.
        key = ["hooks", str(path), repr(options), digests.of_file(self._toolchain.nvcc)]
        remembered = partial(cache.remember_text, user_cache() / "runtime", key, build)
        # Through the unit's folder even on a hit, since a worker gets them from there.
        return compiled_hooks.once(path, options, self._scratch, lambda: (remembered(), ()))

    def _from_libdevice(self, name: str) -> str:
        from nvshim.frontend.libdevice import function_ir

        options = replace(self._context.options, debug=False, line_info=False)
        return function_ir(name, options, self._toolchain, self._scratch)
