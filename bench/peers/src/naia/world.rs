//! The store of components that naia asks a game to bring: a row for each entity, found by index, so that
//! no ECS adds to naia's time.

use naia_shared::{
    ComponentFieldUpdate, ComponentKind, ComponentKinds, ComponentUpdate, EntityAndGlobalEntityConverter,
    GlobalWorldManagerType, LocalEntityAndGlobalEntityConverter, ReplicaDynMutWrapper, ReplicaDynRefWrapper,
    ReplicaMutTrait, ReplicaMutWrapper, ReplicaRefTrait, ReplicaRefWrapper, Replicate, ReplicatedComponent,
    SerdeErr, WorldMutType, WorldRefType,
};

/// An entity's few components.
#[derive(Default)]
pub struct Row(Vec<(ComponentKind, Box<dyn Replicate>)>);

impl Row {
    pub fn get<R: Replicate>(&self) -> Option<&R> {
        self.of_kind(&ComponentKind::of::<R>())?.to_any().downcast_ref()
    }

    fn of_kind(&self, kind: &ComponentKind) -> Option<&dyn Replicate> {
        Some(&*self.0[self.find(kind)?].1)
    }

    fn find(&self, wanted: &ComponentKind) -> Option<usize> {
        self.0.iter().position(|(kind, _)| kind == wanted)
    }
}

/// Rows are never reused; a despawned entity's is `None`.
#[derive(Default)]
pub struct World(Vec<Option<Row>>);

impl World {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.0.iter().flatten()
    }

    pub fn get_mut<R: Replicate>(&mut self, entity: usize) -> Option<&mut R> {
        self.of_kind_mut(entity, &ComponentKind::of::<R>())?.to_any_mut().downcast_mut()
    }

    fn row(&self, entity: usize) -> Option<&Row> {
        self.0.get(entity)?.as_ref()
    }

    fn of_kind_mut(&mut self, entity: usize, kind: &ComponentKind) -> Option<&mut dyn Replicate> {
        let row = self.0.get_mut(entity)?.as_mut()?;
        let index = row.find(kind)?;
        Some(&mut *row.0[index].1)
    }
}

/// A reference to a component, in the form that naia's wrappers take.
struct Borrowed<T>(T);

impl<R: Replicate, T: std::ops::Deref<Target = R>> ReplicaRefTrait<R> for Borrowed<T> {
    fn to_ref(&self) -> &R {
        &self.0
    }
}

impl<R: Replicate> ReplicaMutTrait<R> for Borrowed<&mut R> {
    fn to_mut(&mut self) -> &mut R {
        self.0
    }
}

/// naia takes its world by value, so the traits are for a reference to it.
impl WorldRefType<usize> for &mut World {
    fn has_entity(&self, entity: &usize) -> bool {
        self.row(*entity).is_some()
    }

    fn entities(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|entity| self.has_entity(entity)).collect()
    }

    fn has_component<R: ReplicatedComponent>(&self, entity: &usize) -> bool {
        self.has_component_of_kind(entity, &ComponentKind::of::<R>())
    }

    fn has_component_of_kind(&self, entity: &usize, kind: &ComponentKind) -> bool {
        self.row(*entity).is_some_and(|row| row.find(kind).is_some())
    }

    fn component<R: ReplicatedComponent>(&self, entity: &usize) -> Option<ReplicaRefWrapper<'_, R>> {
        Some(ReplicaRefWrapper::new(Borrowed(self.row(*entity)?.get::<R>()?)))
    }

    fn component_of_kind(&self, entity: &usize, kind: &ComponentKind) -> Option<ReplicaDynRefWrapper<'_>> {
        Some(ReplicaDynRefWrapper::new(self.row(*entity)?.of_kind(kind)?.dyn_ref()))
    }
}

/// The methods for prediction and for entities that a client controls, of which the trial has none.
macro_rules! never_called {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {$(
        fn $name(&mut self, $(_: $argument),*) $(-> $result)? {
            unreachable!(concat!(stringify!($name), ": only the server changes entities here"))
        }
    )*};
}

type Ids<'a> = &'a dyn EntityAndGlobalEntityConverter<usize>;
type LocalIds<'a> = &'a dyn LocalEntityAndGlobalEntityConverter;
type Manager<'a> = &'a dyn GlobalWorldManagerType;

impl WorldMutType<usize> for &mut World {
    fn spawn_entity(&mut self) -> usize {
        self.0.push(Some(Row::default()));
        self.0.len() - 1
    }

    fn despawn_entity(&mut self, entity: &usize) {
        self.0[*entity] = None;
    }

    fn component_kinds(&mut self, entity: &usize) -> Vec<ComponentKind> {
        self.row(*entity).into_iter().flat_map(|row| &row.0).map(|&(kind, _)| kind).collect()
    }

    fn component_mut<R: ReplicatedComponent>(&mut self, entity: &usize) -> Option<ReplicaMutWrapper<'_, R>> {
        Some(ReplicaMutWrapper::new(Borrowed(self.get_mut::<R>(*entity)?)))
    }

    fn component_mut_of_kind(
        &mut self,
        entity: &usize,
        kind: &ComponentKind,
    ) -> Option<ReplicaDynMutWrapper<'_>> {
        Some(ReplicaDynMutWrapper::new(self.of_kind_mut(*entity, kind)?.dyn_mut()))
    }

    fn component_apply_update(
        &mut self,
        ids: LocalIds,
        entity: &usize,
        kind: &ComponentKind,
        update: ComponentUpdate,
    ) -> Result<(), SerdeErr> {
        self.of_kind_mut(*entity, kind).map_or(Ok(()), |component| component.read_apply_update(ids, update))
    }

    fn insert_component<R: ReplicatedComponent>(&mut self, entity: &usize, component: R) {
        self.insert_boxed_component(entity, Box::new(component));
    }

    fn insert_boxed_component(&mut self, entity: &usize, component: Box<dyn Replicate>) {
        self.remove_component_of_kind(entity, &component.kind());
        if let Some(row) = &mut self.0[*entity] {
            row.0.push((component.kind(), component));
        }
    }

    fn remove_component<R: ReplicatedComponent>(&mut self, entity: &usize) -> Option<R> {
        let component = self.remove_component_of_kind(entity, &ComponentKind::of::<R>())?;
        Some(*component.to_boxed_any().downcast().ok()?)
    }

    fn remove_component_of_kind(
        &mut self,
        entity: &usize,
        kind: &ComponentKind,
    ) -> Option<Box<dyn Replicate>> {
        let row = self.0[*entity].as_mut()?;
        Some(row.0.swap_remove(row.find(kind)?).1)
    }

    never_called! {
        local_duplicate_entity(&usize) -> usize;
        local_duplicate_components(&usize, &usize);
        mirror_entities(&usize, &usize);
        mirror_components(&usize, &usize, &ComponentKind);
        component_apply_field_update(LocalIds, &usize, &ComponentKind, ComponentFieldUpdate) -> Result<(), SerdeErr>;
        entity_publish(&ComponentKinds, Ids, Manager, &usize);
        component_publish(&ComponentKinds, Ids, Manager, &usize, &ComponentKind);
        entity_unpublish(&usize);
        component_unpublish(&usize, &ComponentKind);
        entity_enable_delegation(&ComponentKinds, Ids, Manager, &usize);
        component_enable_delegation(&ComponentKinds, Ids, Manager, &usize, &ComponentKind);
        entity_disable_delegation(&usize);
        component_disable_delegation(&usize, &ComponentKind);
    }
}
