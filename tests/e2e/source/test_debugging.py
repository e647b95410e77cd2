"""Source lines and names reach NVIDIA's debugging tools."""

import shutil

import pytest

from nvshim.formats import ptx

PROGRAM = """\
namespace geometry {
__device__ int area(int width, int height) {
  int product = width * height;
  return product;
}
}
__global__ void fill(int *out, int side) {
  int total = geometry::area(side, side + 1);
  out[0] = total;
  out[total * 1000000] = 1;
}
int main(int count, char **) {
  int *out;
  cudaMalloc(&out, 4);
  fill<<<1, 1>>>(out, 5);
  cudaDeviceSynchronize();
}
"""
SOURCE = ("--nvshim-frontend=source", "-arch=sm_90", "bad.cu")


@pytest.fixture(autouse=True)
def program(tmp_path):
    (tmp_path / "bad.cu").write_text(PROGRAM)


def tool(name):
    return shutil.which(name) or pytest.skip(f"built, but {name} is not installed")


@pytest.mark.parametrize("flag", ["-lineinfo", "-G"])
def test_sanitizer_names_the_line_of_a_bad_write(flag, shim, on_gpu):
    shim(*SOURCE, flag, "-o", "bad")
    assert "bad.cu:10" in on_gpu(tool("compute-sanitizer"), "./bad", check=False).stdout


def test_debugger_shows_the_sources_names(shim, on_gpu):
    shim(*SOURCE, "-g", "-G", "-o", "bad")
    commands = ["break bad.cu:4", "run", "info locals", "backtrace", "up", "print side"]
    shown = on_gpu(
        tool("cuda-gdb"), "-batch", *(f"-ex={each}" for each in commands), "./bad"
    ).stdout
    assert "geometry::area (width=5, height=6)" in shown
    assert "product = 30" in shown
    assert "$1 = 5" in shown


def test_device_debug_information_has_the_sources_names(tmp_path, shim):
    shim(*SOURCE, "-G", "-ptx", "--nvshim-dump-ir=ir")
    ir = next(tmp_path.glob("ir/*/sm_90/00-frontend.ll")).read_text()
    assert 'name: "geometry::area", linkageName: "_ZN8geometry4areaEii"' in ir
    assert '!DILocalVariable(name: "product"' in ir
    assert "__cuda_local_var" not in ir
    assert "debug" in ptx.parse((tmp_path / "bad.ptx").read_text()).target_options


def test_lower_case_g_is_for_the_host_alone(tmp_path, shim, run):
    shim(*SOURCE, "-g", "-c", "--keep")
    assert ".loc" not in (tmp_path / "bad.ptx").read_text().split()
    assert ".debug_info" in run("readelf", "-S", tmp_path / "bad.o").stdout
