# Fetching for Gradle, which uses Maven's repositories. It is picket:registry/maven under another name.
version: 1
name: gradle
extends: [picket:registry/maven]
