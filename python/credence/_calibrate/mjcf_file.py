"""Reads a MuJoCo model's files, and writes it again with the values of a compiled model."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from credence._calibrate.mjcf_parameters import FIELDS, library
from credence._core import InputError

MARK = " Written by Credence "
# All that a parameter may be, and all that the compiler derives from one and mj_setConst leaves alone.
COPIED = """body_mass body_inertia body_ipos body_iquat body_pos dof_damping dof_frictionloss dof_armature
    jnt_stiffness qpos_spring geom_friction geom_solref geom_solimp actuator_gear actuator_gainprm
    actuator_biasprm actuator_dynprm actuator_lengthrange tendon_damping tendon_frictionloss tendon_stiffness
    tendon_lengthspring"""
# The spec's list of each kind of asset, its prefix in the model, and the compiler's folder for it.
ASSETS = (
    ("meshes", "mesh", "meshdir"),
    ("hfields", "hfield", "meshdir"),
    ("skins", "skin", "meshdir"),
    ("textures", "tex", "texturedir"),
)


class ModelFile:
    def __init__(self, path: Path) -> None:
        self._mujoco, self.path = library(), Path(os.path.abspath(path))
        with self.refusing("MuJoCo cannot read it"):
            spec = self.spec()
            self.model = spec.compile()
        self._named = [Path(name) for name in self._mujoco.mju_getXMLDependencies(str(self.path))]
        sources = [*self._named, *self._make_paths_absolute(spec, self.model)]
        self.sources = sorted({each.resolve() for each in sources if each.is_file()})

    def spec(self) -> Any:
        return self._mujoco.MjSpec.from_file(str(self.path))

    @contextmanager
    def refusing(self, problem: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, self._mujoco.FatalError) as error:
            raise InputError(f"{self.path}: {problem}: {error}") from error

    def _make_paths_absolute(self, spec: Any, model: Any) -> list[Path]:
        """An attached model's assets lie in its own folders, of which one flat file knows nothing."""
        found = []

        def locate(name: str, folder: str, compiled: str = "") -> str:
            tail = [part for part in Path(folder, name).parts if part != ".."]
            candidates = [Path(compiled)] if os.path.isabs(compiled) else []
            candidates += [self.path.parent / folder / name]
            candidates += [each for each in self._named if list(each.parts[-len(tail) :]) == tail]
            found.append(next((each for each in candidates if each.is_file()), candidates[0]))
            return os.path.abspath(found[-1])

        for kind, prefix, folder in ASSETS:
            for asset in getattr(spec, kind):
                within, address = (
                    getattr(asset.compiler, folder),
                    getattr(model, f"{prefix}_pathadr")[asset.id],
                )
                if asset.file:
                    compiled = model.paths[address:].partition(b"\0")[0] if address >= 0 else b""
                    asset.file = locate(asset.file, within, os.fsdecode(compiled))
                if kind == "textures" and any(asset.cubefiles):
                    asset.cubefiles = [name and locate(name, within) for name in asset.cubefiles]
        spec.meshdir, spec.texturedir, spec.strippath = "", "", False
        return found

    def _unify_compilers(self, spec: Any, model: Any) -> None:
        """Gives all bodies one set of compiler options, under which their stated inertias hold."""
        choice, bodies = self._mujoco.mjtInertiaFromGeom, spec.bodies[1:]
        for body in bodies:
            ignored = body.compiler.inertiafromgeom == choice.mjINERTIAFROMGEOM_TRUE and body.geoms
            if ignored and body.mass != model.body_mass[body.id]:
                body.explicitinertial, body.ipos[0], body.fullinertia[0] = False, math.nan, math.nan
            for joint in body.joints:
                if (
                    joint.align == self._mujoco.mjtAlignFree.mjALIGNFREE_AUTO
                    and body.compiler.alignfree != spec.compiler.alignfree
                ):
                    joint.align = int(body.compiler.alignfree)
        compilers = [spec.compiler, *(body.compiler for body in bodies)]
        options = {
            "inertiafromgeom": choice.mjINERTIAFROMGEOM_AUTO,
            "inertiagrouprange": spec.compiler.inertiagrouprange.copy(),
            "settotalmass": -1,
            "autolimits": True,
            "alignfree": spec.compiler.alignfree,
            "balanceinertia": any(each.balanceinertia for each in compilers),
            "boundmass": model.body_mass[1:].min(initial=max(each.boundmass for each in compilers)),
            "boundinertia": model.body_inertia[1:].min(initial=max(each.boundinertia for each in compilers)),
        }
        for compiler in compilers:
            for name, value in options.items():
                setattr(compiler, name, value)

    def spec_of(self, calibrated: Any) -> Any:
        """The model as it was written, but for the values in which `calibrated` differs."""
        spec = self.spec()
        model = spec.compile()
        self._make_paths_absolute(spec, model)
        self._unify_compilers(spec, calibrated)
        for _ in range(2):  # the second time, for what the compiler has derived anew from the first's values
            model = spec.compile()
            for name in COPIED.split():
                getattr(model, name)[:] = getattr(calibrated, name)
            for name in FIELDS["opt"]:
                setattr(model.opt, name, getattr(calibrated.opt, name))
            spec.copy_back(model)
        spec.compiler.savecompiled = spec.compiler.savecanonical = False  # which keeps every digit too
        return spec

    def add_delay(self, spec: Any, actuators: Iterable[int], delay: float) -> None:
        """MuJoCo has no delay between none and one step, so such a one becomes the nearer of the two."""
        step = self.model.opt.timestep
        for actuator in (spec.actuators[i] for i in actuators):
            own = actuator.delay / step
            steps = delay / step + (max(own, 1) if own and actuator.interp else math.ceil(own - 1e-6))
            if steps >= 0.5:
                actuator.delay, actuator.interp = max(steps, 1) * step, 1  # linear
                actuator.nsample = max(actuator.nsample, math.ceil(steps) + 1)

    @staticmethod
    def text(spec: Any, folder: Path) -> bytes:
        """With the mark, and with paths that are relative to `folder`."""

        def path_to(name: str) -> str:
            """Through a symbolic link, `..` depends on how the folder was reached, so it is left out."""
            relative = os.path.relpath(name, folder)
            return (
                relative if (folder / relative).resolve() == Path(name).resolve() else os.path.abspath(name)
            )

        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
        root = ElementTree.fromstring(spec.to_xml(), parser)
        for asset in root.iterfind("asset/*"):
            asset.attrib |= {key: path_to(name) for key, name in asset.items() if "file" in key}
        for skin in root.iterfind("deformable/skin[@file]"):
            skin.set("file", path_to(skin.attrib["file"]))
        if spec.comment != MARK:
            root.insert(0, ElementTree.Comment(MARK))
        ElementTree.indent(root)
        return ElementTree.tostring(root, "unicode").encode() + b"\n"
