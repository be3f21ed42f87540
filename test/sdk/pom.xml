<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>baton</groupId>
  <artifactId>baton-sdk-tests</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.conductoross</groupId>
      <artifactId>conductor-client</artifactId>
      <version>6.0.0</version>
    </dependency>
    <!-- Without a binding, the SDK keeps its errors to itself. -->
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
