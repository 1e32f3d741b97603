# Points builds and programs for Ascend at Stridewise. Source it from bash, zsh or dash.
# `stridewise ascend-env` prints the export lines below, with the folder filled in.

# dash does not tell a sourced file its name, but it does hold the file open.
if [ -n "${BASH_VERSION-}${ZSH_VERSION-}" ]; then
  stridewise_ascend=${BASH_SOURCE:-$0}
else
  read -r stridewise_ascend _ </proc/self/stat
  stridewise_ascend=$(readlink /proc/"$stridewise_ascend"/fd/* | grep '/ascend-toolkit/set_env.sh$')
fi
stridewise_ascend=$(dirname -- "$(dirname -- "$(realpath -- "$stridewise_ascend")")")

export ASCEND_CUSTOM_PATH="$stridewise_ascend"
export ASCEND_TOOLKIT_HOME="$stridewise_ascend/ascend-toolkit/latest"
export ASCEND_HOME="$stridewise_ascend/ascend-toolkit/latest"
export ASCEND_HOME_PATH="$stridewise_ascend/ascend-toolkit/latest"
export ASCEND_PATH="$stridewise_ascend/ascend-toolkit/latest"
export ASCEND_INSTALL_PATH="$stridewise_ascend/ascend-toolkit/latest"
export DDK_PATH="$stridewise_ascend/ascend-toolkit/latest"
export INSTALL_DIR="$stridewise_ascend/ascend-toolkit/latest"
export NPU_HOST_LIB="$stridewise_ascend/ascend-toolkit/latest/lib64"
export PATH="$stridewise_ascend/ascend-toolkit/latest/bin${PATH:+:$PATH}"
export CPU_ARCH="$(uname -m)"
export LD_LIBRARY_PATH="$stridewise_ascend/driver/lib64/driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export LD_LIBRARY_PATH="$stridewise_ascend/ascend-toolkit/latest/lib64:$LD_LIBRARY_PATH"

unset stridewise_ascend
