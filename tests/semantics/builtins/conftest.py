import catalogue
import pytest


@pytest.fixture(scope="session")
def headers(real_nvcc, run, tmp_path_factory):
    """The toolkit's headers as the device compiler sees them for a recent architecture."""
    source = tmp_path_factory.mktemp("headers") / "headers.cu"
    source.write_text("".join(f"#include <{name}>\n" for name in catalogue.HEADERS))
    return run(real_nvcc, "-E", "-arch=sm_100", source).stdout
