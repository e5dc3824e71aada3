//! Changing the refs in `apm.yml`.

use super::rewrite;
use super::splices::Splices;
use crate::formats::apm::{Dependency, Environment, MANIFEST, Manifest};
use crate::util::error::Result;

/// A ref that replaces another in the manifest.
pub struct NewRef {
    /// The package's key.
    pub key: String,
    pub old: String,
    pub new: String,
    /// The release that `new` is, for an entry whose comment names one.
    pub tag: Option<String>,
}

impl NewRef {
    fn applies_to(&self, dependency: &Dependency) -> bool {
        self.key == dependency.origin.key() && dependency.version.as_ref() == Some(&self.old)
    }

    fn splice(
        &self,
        dependency: &Dependency,
        source: &str,
        splices: &mut Splices<'_>,
    ) -> Option<()> {
        let span = dependency.version_span.clone();
        let written = source.get(span.clone())?;
        // The scalar is either `owner/repo#ref`, or the value of a `ref` field.
        if let Some(hash) = written.rfind('#')
            && let Some(offset) = written[hash..].find(&self.old)
        {
            let start = span.start + hash + offset;
            splices.replace(start..start + self.old.len(), &self.new);
        } else {
            splices.replace_scalar(span, &self.new);
        }
        if let Some(release) = &dependency.release {
            match &self.tag {
                Some(tag) => splices.replace(release.tag_span.clone(), tag),
                None => splices.delete(release.removable.clone()),
            }
        }
        Some(())
    }
}

pub fn manifest(bytes: &[u8], refs: &[NewRef], env: &Environment) -> Result<Vec<u8>> {
    rewrite(MANIFEST, bytes, |source| {
        let mut intended = Manifest::parse(source, env).dependencies;
        let mut splices = Splices::new(source);
        for dependency in &mut intended {
            if let Some(new_ref) = refs.iter().find(|new_ref| new_ref.applies_to(dependency)) {
                new_ref.splice(dependency, source, &mut splices)?;
                dependency.version = Some(new_ref.new.clone());
            }
        }
        let edited = splices.finish()?;
        let actual = Manifest::parse(&edited, env).dependencies;
        let is_as_intended = labels(&actual) == labels(&intended);
        is_as_intended.then_some(edited)
    })
}

fn labels(dependencies: &[Dependency]) -> Vec<String> {
    dependencies.iter().map(Dependency::label).collect()
}
