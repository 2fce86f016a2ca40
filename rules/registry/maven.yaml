# Fetching for Maven and Gradle: libraries, plugins, and what their wrappers download. Nothing can be published.
version: 1
name: maven

egress:
  - {host: [repo.maven.apache.org, repo1.maven.org, maven.google.com], ports: [443], methods: [GET, HEAD]}
  - {host: dl.google.com, ports: [443], methods: [GET, HEAD], paths: ["/dl/android/maven2/**", "/android/maven2/**"]}
  - {host: [plugins.gradle.org, plugins-artifacts.gradle.org, services.gradle.org, downloads.gradle.org],
     ports: [443], methods: [GET, HEAD]}
  # Gradle's own downloads redirect there.
  - {host: github.com, ports: [443], methods: [GET, HEAD], paths: ["/gradle/gradle-distributions/releases/download/**"]}
  - {host: [release-assets.githubusercontent.com, objects.githubusercontent.com], ports: [443], methods: [GET, HEAD]}
