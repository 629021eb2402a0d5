# Sourced by tests/run and .ci/run: installs the test clients and the Python tools into a cache folder, once.
# Needs Python 3.11 or later, Java 17, Maven and a C compiler.

for tool in python3 java javac mvn cc; do
  command -v "$tool" >/dev/null || {
    echo "$tool is missing. On Debian: apt-get install python3-venv openjdk-17-jdk-headless maven gcc" >&2
    return 1
  }
done

cache=${XDG_CACHE_HOME:-$HOME/.cache}/firesteel

# The checksum gives each version of the requirements its own environment.
venv=$cache/venv-$(cat tests/requirements.txt bench/requirements.txt | cksum | cut -d' ' -f1)
if [[ ! -f $venv/complete ]]; then
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r tests/requirements.txt
  touch "$venv/complete"
fi
export PATH=$venv/bin:$PATH PYTHONDONTWRITEBYTECODE=1

# install_jar VARIABLE GROUP NAME VERSION [CLASSIFIER] exports the jar's path.
install_jar() {
  export "$1=$cache/jars/$3-$4${5:+-$5}.jar"
  [[ -f ${!1} ]] ||
    mvn --quiet --batch-mode dependency:copy -DoutputDirectory="$cache/jars" -Dartifact="$2:$3:$4:jar${5:+:$5}"
}
install_jar HIVE_JDBC_4_JAR org.apache.hive hive-jdbc 4.0.1 standalone
install_jar KYUUBI_JDBC_JAR org.apache.kyuubi kyuubi-hive-jdbc-shaded 1.13.0
