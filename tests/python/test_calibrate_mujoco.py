"""Each log comes from plain MuJoCo, stepping a model that has the true values."""

import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from calibrating import QUICK, assert_found, held, kinds_of, noisy

import credence

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:.*settotalmass")

MASS = "body.cart.mass"
MOTOR, POSITION = '<motor name="u" joint="j"/>', '<jointpos name="q" joint="j"/>'
TETRAHEDRON = "v 0 0 0\nv {0} 0 0\nv 0 {0} 0\nv 0 0 {0}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def scene(world, actuators=MOTOR, sensors=POSITION, head=""):
    return (
        f'<mujoco>{head}<option timestep="0.01"/><worldbody>{world}</worldbody>'
        f"<actuator>{actuators}</actuator><sensor>{sensors}</sensor></mujoco>"
    )


def cart(mass=1, joint="", inside=""):
    return (
        f'<body name="cart"><joint name="j" type="slide" axis="1 0 0" stiffness="20" damping="1" {joint}/>'
        f'<geom size=".1" mass="{mass}"/>{inside}</body>'
    )


def stepped(model, controls, places=(0,), qpos=None, qvel=None):
    """The sensors before each step."""
    model = mujoco.MjModel.from_xml_string(model) if isinstance(model, str) else model
    data, rows = mujoco.MjData(model), []
    data.qpos, data.qvel = data.qpos if qpos is None else qpos, data.qvel if qvel is None else qvel
    for data.ctrl[list(places)] in controls:
        mujoco.mj_step(model, data)
        rows.append(data.sensordata.copy())
    return np.array(rows)


def calibrated(folder, text, truth, obs, action, **options):
    """`obs` and `action` map the model's names to columns."""
    (folder / "scene.xml").write_text(text)
    bounds = {name: (value / 5, value * 4) for name, value in truth.items()}
    log = {f"c{j}": column for j, column in enumerate([*obs.values(), *action.values()])}
    names = [f"{column}={name}" for column, name in zip(log, [*obs, *action], strict=True)]
    options |= {"obs": names[: len(obs)], "action": names[len(obs) :], "dt": 0.01, "threads": 1}
    result = credence.calibrate(folder / "scene.xml", bounds, log, **options, **QUICK)
    assert_found(result.summary()["parameters"], truth)
    return result


def written(result, folder):
    return mujoco.MjModel.from_xml_path(str(result.save(folder / "out")["model"]))


@pytest.mark.parametrize(
    ("motor", "joint", "attribute"),
    [
        ('ctrlrange="-1 1"', "", "ctrlrange"),
        ('forcerange="-1 1"', "", "forcerange"),
        ('gear="2"', 'actuatorfrcrange="-2 2"', "actuatorfrcrange"),
    ],
)
def test_an_action_that_the_model_would_clamp_is_refused(motor, joint, attribute, tmp_path):
    text = scene(cart(joint=joint), f'<motor name="u" joint="j" {motor}/>')
    u = np.sign(held(80, 1))
    q = noisy(stepped(text.replace('mass="1"', 'mass="2.4"'), u)[:, 0], 1e-4)
    with pytest.raises(credence.InputError, match=f"from -3 to 3, but .*{attribute} has the range -1 to 1"):
        calibrated(tmp_path, text, {MASS: 2.4}, {"q": q}, {"u": 3 * u})
    calibrated(tmp_path, text, {MASS: 2.4}, {"q": q}, {"u": u * (1 + 1e-7)})


@pytest.mark.parametrize(
    ("compiler", "joint", "servo"),
    [
        ('inertiafromgeom="true"', "", ""),
        ('settotalmass="14"', "", ""),
        ('boundmass="4"', "", ""),
        ("", 'springdamper=".2 .5"', ""),
        ("", "", 'dampratio="1"'),
    ],
)
def test_only_the_named_mass_changes_in_what_is_simulated_and_saved(compiler, joint, servo, tmp_path):
    text = scene(
        f'<body name="link"><joint name="j" axis="0 1 0" {joint}/><geom size=".1" pos="0 0 -.2" mass="1"/>'
        '<body pos="0 0 -.4"><geom size=".1" mass=".96"/><inertial pos="0 0 0" mass="5" diaginertia="1 1 1"/>'
        "</body></body>",
        f'<position name="u" joint="j" kp="20" {servo}/>',
        head=f"<compiler {compiler}/>",
    )
    model, u = mujoco.MjModel.from_xml_string(text), held(60, 1, every=10)
    model.body("link").mass = 3
    q = noisy(stepped(model, u)[:, 0], 1e-5)
    result = calibrated(tmp_path, text, {"body.link.mass": 3}, {"q": q}, {"u": u})
    model.body("link").mass = result.values["body.link.mass"]
    saved = written(result, tmp_path)
    for field in ("body_mass", "body_inertia", "jnt_stiffness", "dof_damping", "actuator_biasprm"):
        np.testing.assert_allclose(getattr(saved, field), getattr(model, field), rtol=1e-12, err_msg=field)


@pytest.mark.parametrize(
    ("actuators", "name", "place"),
    [
        ('<pid name="u" joint="j" kp="9" kv="2"/>', "u", 0),
        ('<pid name="u" joint="j" kp="9" kv="2"/>', "u.vel", 1),
        ('<pid name="p" joint="j" kp="9" kv="2"/>' + MOTOR, "u", 2),
        (
            f'<dcmotor name="d" joint="j" input="none" motorconst=".1" resistance="1"/>{MOTOR}'
            '<motor name="other" joint="j" gear="3"/>',
            "u",
            0,
        ),
    ],
)
def test_controls_are_found_by_their_address(actuators, name, place, tmp_path):
    u = held(80, 1)
    q = noisy(stepped(scene(cart(2.4), actuators), u, [place])[:, 0], 1e-4)
    calibrated(tmp_path, scene(cart(), actuators), {MASS: 2.4}, {"q": q}, {name: u})


@pytest.mark.parametrize(
    ("kind", "gains"),
    [("position", {"kp": 14, "kv": 2}), ("pid", {"kp": 14, "kv": 2}), ("velocity", {"kv": 6})],
)
def test_a_servos_gains_are_calibrated_by_name(kind, gains, tmp_path):
    def with_gains(values):
        return scene(
            cart(), f'<{kind} name="u" joint="j" ' + " ".join(f'{k}="{v!r}"' for k, v in values) + "/>"
        )

    u = held(100, 1)
    q = noisy(stepped(with_gains(gains.items()), u)[:, 0], 1e-3)
    truth = {f"actuator.u.{gain}": value for gain, value in gains.items()}
    result = calibrated(tmp_path, with_gains((gain, 1) for gain in gains), truth, {"q": q}, {"u": u})
    expected = stepped(with_gains(zip(gains, result.values.values(), strict=True)), u)
    np.testing.assert_allclose(stepped(written(result, tmp_path), u), expected, atol=1e-12)


def test_half_of_a_servos_gain_is_pointed_out(tmp_path):
    text, u = scene(cart(), '<position name="u" joint="j" kp="14"/>'), held(60, 1)
    obs = {"q": noisy(stepped(text, u)[:, 0], 1e-3)}
    result = calibrated(tmp_path, text, {"actuator.u.gainprm[0]": 14}, obs, {"u": u})
    assert "name actuator.u.kp for both" in result.warnings[0]["message"]
    with pytest.raises(credence.InputError, match="set the same value"):
        calibrated(tmp_path, text, {"actuator.u.gainprm[0]": 14, "actuator.u.kp": 14}, obs, {"u": u})


def drone(mass, sensors, keyframes=""):
    body = (
        f'<body name="cart"><freejoint/><inertial pos="0 0 0" mass="{mass}" diaginertia=".02 .03 .04"/>'
        '<site name="rotor"/><site name="marker" pos=".1 .2 .3" euler="100 20 140"/></body>'
    )
    return scene(body, '<motor name="u" site="rotor" gear="0 0 1 .002 0 0"/>', sensors, keyframes)


@pytest.mark.parametrize("frame", ['objtype="xbody" objname="cart"', 'objtype="site" objname="marker"'])
def test_a_free_body_starts_where_its_sensors_say(frame, tmp_path):
    sensors, u = f'<framepos name="p" {frame}/><framequat name="r" {frame}/>', 20 + held(100, 10)
    pose = [5, 0, 2, -0.1, 0.7, 0.1, 0.7]
    rows = noisy(stepped(drone(2, sensors), u, qpos=pose, qvel=[1, 0, 0, 0, 1, 2]), 1e-3)
    names = [f"{name}[{i}]" for name, size in (("p", 3), ("r", 4)) for i in range(size)]
    obs = dict(zip(names, rows.T, strict=True))
    result = calibrated(tmp_path, drone(1, sensors), {MASS: 2}, obs, {"u": u})
    assert result.explained and result.parameters[MASS].sd < 0.002


def test_each_episode_of_a_tracked_slide_starts_where_its_sensor_says(tmp_path):
    sensor, u = '<framepos name="p" objtype="xbody" objname="cart"/>', held(60, 3)
    true_model, text = (scene(cart(m).replace('stiffness="20"', ""), sensors=sensor) for m in (2, 1))
    x = noisy(np.concatenate([stepped(true_model, u, qpos=start)[:, 0] for start in (25, -40)]), 1e-4)
    (tmp_path / "scene.xml").write_text(text)
    log = {"x": x, "u": np.tile(u, 2), "run": np.repeat([1, 2], 60)}
    options = {"obs": "x=p[0]", "action": "u", "episode": "run", "dt": 0.01, "threads": 1, **QUICK}
    result = credence.calibrate(tmp_path / "scene.xml", {MASS: (0.4, 8)}, log, **options)
    assert_found(result.summary()["parameters"], {MASS: 2})


def test_a_pose_that_only_a_marker_tells_is_solved_for(tmp_path):
    def carriage(mass):
        body = cart(mass).replace('stiffness="20"', "").replace("1 0 0", "1 1 0")
        return scene(body, sensors='<framepos name="p" objtype="xbody" objname="cart"/>')

    u = held(80, 3)
    obs = {"p[1]": noisy(stepped(carriage(2), u, qpos=25)[:, 1], 1e-4)}
    assert calibrated(tmp_path, carriage(1), {MASS: 2}, obs, {"u": u}).explained


def test_a_ball_joint_starts_from_its_sensor(tmp_path):
    def top(mass):
        bob = f'<geom size=".1" pos="0 0 -.3" mass="{mass}"/>'
        body = f'<body name="cart"><joint name="j" type="ball"/>{bob}</body>'
        return scene(body, '<motor name="u" joint="j" gear="1 0 0"/>', '<ballquat name="r" joint="j"/>')

    u = held(80, 3)
    rows = noisy(stepped(top(2), u, qpos=[-0.5, 0.5, 0.1, 0.7]), 1e-4)
    assert calibrated(
        tmp_path, top(1), {MASS: 2}, {f"r[{i}]": rows[:, i] for i in range(4)}, {"u": u}
    ).explained


def test_unmeasured_states_start_from_the_keyframe_that_the_log_starts_at(tmp_path):
    sensors, u = '<framezaxis name="z" objtype="xbody" objname="cart"/>', 20 + held(60, 10)
    sensors += '<framelinvel name="v" objtype="xbody" objname="cart"/>'
    keys = '<keyframe><key qpos="0 0 9 .8 .6 0 0"/><key qpos="5 0 2 0 1 0 0" qvel="30 0 0 0 0 0"/></keyframe>'
    rows = noisy(stepped(drone(2, sensors), u, qpos=[5, 0, 2, 0, 1, 0, 0], qvel=[30, 0, 0, 0, 0, 0]), 1e-3)
    obs = dict(zip([f"{name}[{i}]" for name in "zv" for i in range(3)], rows.T, strict=True))
    assert calibrated(tmp_path, drone(1, sensors, keys), {MASS: 2}, obs, {"u": u}).explained


@pytest.mark.parametrize(
    ("motor", "sensor"),
    [
        ('delay=".04" nsample="4"', ""),
        ('delay=".025" nsample="5" interp="linear"', ""),
        ("", 'delay=".03" nsample="3"'),
        ("", 'delay=".02" interval=".03" nsample="3"'),
    ],
)
def test_a_models_own_delays_survive_restarts(motor, sensor, tmp_path):
    parts = f'<motor name="u" joint="j" {motor}/>', f'<jointpos name="q" joint="j" {sensor}/>'
    u = held(208, 3, every=3)
    q = noisy(stepped(scene(cart(0.2), *parts), u, qpos=0.3)[:, 0], 1e-4)
    result = calibrated(tmp_path, scene(cart(0.5), *parts), {MASS: 0.2}, {"q": q}, {"u": u}, segment=52)
    assert result.segment == 52 and result.explained and result.noise["c0"].sd < 1.2e-4


@pytest.mark.parametrize("own", ["", 'delay=".015" nsample="2"'])
def test_a_fitted_delay_is_written(own, tmp_path):
    u, late = held(150, 3), 0.034 + (0.02 if own else 0)  # without interpolation, 1.5 steps are 2
    true_model = scene(cart(0.5), f'<motor name="u" joint="j" delay="{late}" nsample="7" interp="linear"/>')
    q = stepped(true_model, u)[:, 0]
    text = scene(cart(), f'<motor name="u" joint="j" {own}/>')
    result = calibrated(tmp_path, text, {MASS: 0.5}, {"q": noisy(q, 1e-4)}, {"u": u}, delay=0.08)
    saved = written(result, tmp_path)
    assert abs(saved.actuator_delay[0] - late) < 3.5 * result.parameters["delay"].sd < 1e-3
    np.testing.assert_allclose(stepped(saved, u)[:, 0], q, atol=2e-4)


def test_an_attached_model_is_written_with_relative_paths(tmp_path):
    project = tmp_path / "project"
    for folder, size in (("parts/meshes", 0.2), ("meshes", 0.1), ("shared", 0.05)):
        (project / folder).mkdir(parents=True)
        (project / folder / "shape.obj").write_text(TETRAHEDRON.format(size))
    (project / "shared/assets.xml").write_text(
        '<mujoco><asset><mesh name="near" file="../shared/shape.obj"/></asset></mujoco>'
    )
    (project / "parts/load.xml").write_text(
        '<mujoco><compiler meshdir="meshes" inertiafromgeom="true"/>'
        '<asset><mesh name="m" file="shape.obj"/></asset>'
        '<worldbody><body name="load"><geom type="mesh" mesh="m"/></body></worldbody></mujoco>'
    )
    head = (
        '<compiler meshdir="meshes"/><include file="shared/assets.xml"/>'
        '<asset><model name="load" file="parts/load.xml"/><mesh name="own" file="shape.obj"/></asset>'
    )
    inside = '<attach model="load" body="load" prefix="a_"/><geom type="mesh" mesh="own"/>'
    text = scene(cart(inside=inside + '<geom type="mesh" mesh="near"/>'), head=head)
    (project / "scene.xml").write_text(text)
    model, u = mujoco.MjModel.from_xml_path(str(project / "scene.xml")), held(80, 3)
    model.body("cart").mass = 2.4
    mujoco.mj_setConst(model, mujoco.MjData(model))
    result = calibrated(project, text, {MASS: 2.4}, {"q": noisy(stepped(model, u)[:, 0], 1e-4)}, {"u": u})
    (tmp_path / "far/below").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "far/below")
    result.save(tmp_path / "link/out")
    for way in ("link", "far/below"):
        assert mujoco.MjModel.from_xml_path(str(tmp_path / way / "out/model.xml")).nmesh == 3
    result.save(project / "out")
    moved = Path(shutil.move(project, tmp_path / "elsewhere"))
    saved = mujoco.MjModel.from_xml_path(str(moved / "out/model.xml"))
    model.body("cart").mass = result.values[MASS]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    np.testing.assert_array_equal(saved.mesh_vert, model.mesh_vert)
    np.testing.assert_allclose(stepped(saved, u), stepped(model, u), atol=1e-12)


def test_an_inertia_beyond_the_triangle_inequality_is_written_as_a_possible_body(tmp_path):
    text = scene(
        '<body name="link"><joint name="j" axis="0 1 0"/>'
        '<inertial pos="0 0 -.2" mass="1" diaginertia=".015 .015 .001"/></body>'
    )
    model, u = mujoco.MjModel.from_xml_string(text), held(80, 1)
    model.body("link").inertia[1] = 0.05
    q = noisy(stepped(model, u)[:, 0], 1e-4)
    result = calibrated(tmp_path, text, {"body.link.inertia[1]": 0.05}, {"q": q}, {"u": u})
    model.body("link").inertia[1] = result.values["body.link.inertia[1]"]
    np.testing.assert_allclose(stepped(written(result, tmp_path), u), stepped(model, u), atol=1e-12)
    assert kinds_of(result) == ["model"] and "body.link.inertia[2]" in result.warnings[0]["message"]


def test_a_tendon_keeps_the_length_of_its_spring_when_a_body_moves(tmp_path):
    text = scene(
        '<site name="wall" pos="-1 0 0"/>'
        + cart(inside='<site name="hook"/>').replace('"cart"', '"cart" pos=".1 0 0"'),
        head='<tendon><spatial stiffness="30"><site site="wall"/><site site="hook"/></spatial></tendon>',
    )
    model, u = mujoco.MjModel.from_xml_string(text), held(80, 3)
    model.body("cart").pos[0] = 0.3
    q = noisy(stepped(model, u)[:, 0], 1e-4)
    result = calibrated(tmp_path, text, {"body.cart.pos[0]": 0.3}, {"q": q}, {"u": u})
    model.body("cart").pos[0] = result.values["body.cart.pos[0]"]
    np.testing.assert_allclose(stepped(written(result, tmp_path), u), stepped(model, u), atol=1e-12)


def test_a_model_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    text = scene(cart(inside='<body><joint name="b" type="ball"/><geom size=".1"/></body>'))
    with pytest.raises(credence.InputError, match="the calibrated model cannot be written"):
        calibrated(tmp_path, text, {"joint.b.damping[1]": 1}, {"q": held(20, 1, 1)}, {"u": held(20, 1)})


def test_names_are_checked(tmp_path):
    log = held(9, 1, every=1)
    with pytest.raises(credence.InputError, match="no sensor 'q3'; the nearest are 'q'"):
        calibrated(tmp_path, scene(cart()), {MASS: 1}, {"q3": log}, {})
    with pytest.raises(credence.InputError, match=r"the nearest are 'actuator.u.gear\[\d\]'"):
        calibrated(tmp_path, scene(cart()), {"actuator.u.gear": 1}, {"q": log}, {})
