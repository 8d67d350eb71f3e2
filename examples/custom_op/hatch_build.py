"""Tags the wheel: its kernel suits this platform, and any Python."""

import re
import sysconfig

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlatformTag(BuildHookInterface):
    def initialize(self, version, build_data):
        platform = re.sub(r"\W", "_", sysconfig.get_platform())
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)
